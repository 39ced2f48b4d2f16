"""The image encoders, against TensorFlow's own layers."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import UserError
from meta_mb.core import EnvSpec
from meta_mb.core.images import images_in, randomly_shifted
from meta_mb.networks.cnn import CNN
from meta_mb.networks.image_encoder import ImageEncoder, _max_pooled, conv2d
from meta_mb.ops import xp


def bytes_of(*shape):
    return {"box": list(shape), "symbols": 256}


def spec_of(layout):
    return EnvSpec(int(np.prod(layout["box"])), np.zeros(1), np.ones(1), 5, layout=layout)


def test_the_patch_encoder_is_a_stack_of_strided_convolutions(rng):
    cnn, images = CNN(*images_in(bytes_of(8, 16, 3)), (5, 6)), rng.random((2, 8, 16, 3), np.float32)
    params = {k: x for layer in cnn.layers for k, x in layer.init(rng).items()}
    flat, wanted = cnn.arranged(images.reshape(2, -1)), images
    for layer, side in enumerate((4, 2)):
        kernel = params[f"see{layer}_w0"].reshape(side, side, wanted.shape[-1], -1)
        wanted = tf.nn.silu(tf.nn.conv2d(wanted, kernel, side, "VALID"))
    np.testing.assert_allclose(cnn.encode(params, flat), np.reshape(wanted, (2, -1)), atol=1e-5)
    odd, images = CNN(*images_in(bytes_of(4, 9, 11)), (5, 6)), rng.random((2, 4 * 9 * 11))
    np.testing.assert_equal(odd.restored(odd.arranged(images)), images)


@pytest.mark.parametrize(("kernel", "stride"), [(8, 4), (4, 2), (3, 1)])
def test_numpys_convolution_and_pooling_are_tensorflows(kernel, stride, rng):
    x, weights = (
        rng.standard_normal(x, np.float32) for x in ((2, 21, 18, 3), (kernel, kernel, 3, 5))
    )
    np.testing.assert_allclose(
        conv2d(x, weights, stride), tf.nn.conv2d(x, weights, stride, "VALID"), atol=1e-4
    )
    odd = x[:, :, :17]
    np.testing.assert_array_equal(_max_pooled(odd, np), tf.nn.max_pool2d(odd, 3, 2, "SAME"))


@pytest.mark.parametrize("form", ["small", "nature", "impala"])
def test_each_layout_of_one_image_gives_the_same_features_in_both_namespaces(form, rng):
    image = rng.standard_normal((2, 37, 40, 2, 3), np.float32)  # two frames of three channels
    layouts = (
        image.reshape(2, 37, 40, 6),
        image.transpose(0, 3, 1, 2, 4),
        image.transpose(0, 3, 4, 1, 2),
    )
    encoders = [ImageEncoder(form, spec_of(bytes_of(*x.shape[1:]))) for x in layouts]
    params = encoders[0].init(rng)
    wanted = encoders[0].apply(params, tf.constant(layouts[0].reshape(2, -1)), xp)
    for encoder, x in zip(encoders, layouts, strict=True):
        np.testing.assert_allclose(encoder.apply(params, x.reshape(2, -1)), wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("layout", "found"),
    [
        (bytes_of(84, 84), (84, 84, 1)),
        (bytes_of(4, 84, 64), (84, 64, 4)),
        ({"box": [10, 10, 10]}, (10, 10, 10)),
        ({"parts": [["speed", {"box": [3]}], ["camera", bytes_of(9, 12, 3)]]}, (9, 12, 3)),
        ({"box": [10, 17]}, None),  # stacked vectors
        ({"box": [9, 9, 3], "symbols": 11}, None),
    ],
)
def test_images_are_found_from_the_space(layout, found):
    assert [(*x.sides, x.planes) for x in images_in(layout)] == [found] * bool(found)


def test_the_nature_encoder_refuses_a_grid():
    with pytest.raises(UserError, match="36 pixels or more, not 10"):
        ImageEncoder("nature", spec_of({"box": [10, 10, 4]}))


def test_a_random_shift_moves_all_of_a_rows_planes_alike(rng):
    obs = np.zeros((200, 2, 9, 9), np.uint8)
    obs[:, :, 4, 4] = 1
    shifted = randomly_shifted(obs.reshape(200, -1), images_in(bytes_of(2, 9, 9)), 1, rng)
    first, second = shifted.reshape(200, 2, 81).argmax(axis=-1).T
    assert set(first) == {9 * row + column for row in (3, 4, 5) for column in (3, 4, 5)}
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("kernel", "stride"), [(8, 4), (3, 1)])
def test_a_convolutions_first_and_second_derivatives_are_tensorflows_own(kernel, stride, rng):
    shapes = (2, 17, 22, 3), (kernel, kernel, 3, 4)
    inputs = [tf.constant(0.1 * rng.standard_normal(x), tf.float32) for x in shapes]

    def derivatives(convolve):
        with tf.GradientTape() as outer:
            outer.watch(inputs)
            with tf.GradientTape() as inner:
                inner.watch(inputs)
                loss = tf.reduce_sum(tf.tanh(convolve(*inputs)))
            first = inner.gradient(loss, inputs)
            norm = tf.linalg.global_norm(first)
        return np.concatenate([np.ravel(x) for x in (*first, *outer.gradient(norm, inputs))])

    wanted = derivatives(lambda x, w: tf.nn.conv2d(x, w, stride, "VALID"))
    np.testing.assert_allclose(
        derivatives(lambda x, w: conv2d(x, w, stride, xp)), wanted, atol=1e-4
    )
