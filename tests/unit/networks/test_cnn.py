"""The image encoder."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import UserError
from meta_mb.networks.cnn import CNN


def test_the_image_encoder_is_a_stack_of_strided_convolutions(rng):
    cnn, images = CNN((8, 16, 3), (5, 6)), rng.random((2, 8, 16, 3), np.float32)
    params = {k: x for layer in cnn.layers for k, x in layer.init(rng).items()}
    flat, wanted = cnn.arranged(images.reshape(2, -1)), images
    for layer, side in enumerate((4, 2)):
        kernel = params[f"see{layer}_w0"].reshape(side, side, wanted.shape[-1], -1)
        wanted = tf.nn.silu(tf.nn.conv2d(wanted, kernel, side, "VALID"))
    np.testing.assert_allclose(cnn.encode(params, flat), np.reshape(wanted, (2, -1)), atol=1e-5)
    np.testing.assert_equal(cnn.restored(flat), images.reshape(2, -1))
    with pytest.raises(UserError, match=r"multiples of 16, but it is \[84, 84, 3\]"):
        CNN((84, 84, 3), (8, 8, 8))
