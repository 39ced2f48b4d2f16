"""TensorFlow under NumPy's names, with NumPy's arguments, defaults and values.

Rewards, termination rules and forward passes are written once against a namespace `xp`. Beside
the simulator that is NumPy; in compiled code it is this module. What it lacks raises an error.

Only the types differ, since tensors of two types cannot be added. A constant takes the type of
the tensor beside it. Otherwise constants and counts are float32, the type of imagined states.
And `argmax`, `argmin` and, once compiled, the minima and maxima may pass over a NaN.
"""

import builtins
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.ops.convolution import conv2d as _conv2d
from meta_mb.ops.precision import product as _product

pi, e, inf, nan, newaxis = np.pi, np.e, np.inf, np.nan, None
bool, int32, int64, float32, float64 = tf.bool, tf.int32, tf.int64, tf.float32, tf.float64
stop_gradient, conv2d = tf.stop_gradient, _conv2d  # NumPy lacks these two


def _common(*values: Any, at_least: str = "bool") -> list[Array]:
    """The values as tensors of one type, which is `at_least` a bool, an integer or a float."""
    arrays = [_packed(x) for x in values]
    every = [tf.as_dtype(x.dtype) for x in arrays]
    tensors = [x.dtype for x in arrays if tf.is_tensor(x)]
    constants = [x.dtype for x in values if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
    kinds = {at_least, *("float" if x.is_floating else "integer" for x in every if not x.is_bool)}
    if kinds == {"bool"}:
        fitting = [bool]
    else:
        fitting = [x for x in tensors if (x.is_floating if "float" in kinds else x.is_integer)]
    choices = fitting or [tf.as_dtype(x) for x in constants] or [float32]
    dtype = builtins.max(choices, key=lambda x: x.size)
    return [astype(x, dtype) for x in arrays]


def _packed(value: Any) -> Array:
    """A tensor for a tensor or a list that holds one, and otherwise an array."""
    if tf.is_tensor(value):
        return value
    has_tensor = builtins.any(map(tf.is_tensor, tf.nest.flatten(value)))
    return stack(value) if has_tensor else np.asarray(value)


def _numbers(*values: Any) -> list[Array]:
    return _common(*values, at_least="integer")


def _floats(*values: Any) -> list[Array]:
    return _common(*values, at_least="float")


def _truths(*values: Any) -> list[Array]:
    return [astype(x, bool) for x in values]


def astype(x: Any, dtype: Any, /) -> Array:
    dtype = int64 if dtype is int else tf.as_dtype(dtype)
    x = _packed(x)
    return tf.cast(x, dtype) if tf.is_tensor(x) else tf.constant(x.astype(dtype.as_numpy_dtype))


def asarray(a: Any, dtype: Any = None) -> Array:
    a = _packed(a)
    if dtype is None:
        dtype = a.dtype if tf.is_tensor(a) or a.dtype == np.bool_ else float32
    return astype(a, dtype)


array = asarray


def _unary(op: Callable[..., Array], convert: Callable[..., list[Array]] = _floats) -> Any:
    return lambda x, /: op(*convert(x))


def _binary(op: Callable[..., Array], convert: Callable[..., list[Array]] = _floats) -> Any:
    return lambda x, y, /: op(*convert(x, y))


abs, sign, square = (_unary(op, _numbers) for op in (tf.abs, tf.sign, tf.square))
floor, ceil, sqrt = map(_unary, (tf.floor, tf.math.ceil, tf.sqrt))
exp, expm1, log, log1p = map(_unary, (tf.exp, tf.math.expm1, tf.math.log, tf.math.log1p))
sin, cos, tan, sinh, cosh, tanh = map(_unary, (tf.sin, tf.cos, tf.tan, tf.sinh, tf.cosh, tf.tanh))
arcsin = asin = _unary(tf.asin)
arccos = acos = _unary(tf.acos)
arctan = atan = _unary(tf.atan)
arctan2 = atan2 = _binary(tf.atan2)
power = pow = _binary(tf.pow, _numbers)
mod = remainder = _binary(tf.math.floormod, _numbers)
minimum, maximum = _binary(tf.minimum, _numbers), _binary(tf.maximum, _numbers)
isfinite, isinf, isnan = map(_unary, (tf.math.is_finite, tf.math.is_inf, tf.math.is_nan))
logical_and, logical_or = _binary(tf.logical_and, _truths), _binary(tf.logical_or, _truths)
logical_xor, logical_not = _binary(tf.math.logical_xor, _truths), _unary(tf.logical_not, _truths)


def hypot(x: Any, y: Any, /) -> Array:
    x, y = _floats(x, y)
    return astype(sqrt(square(astype(x, float64)) + square(astype(y, float64))), x.dtype)


def logaddexp(x: Any, y: Any, /) -> Array:
    x, y = _floats(x, y)
    if (known := tf.get_static_value(y)) is not None and not np.any(known):
        return y + tf.math.softplus(x - y)
    swaps = tf.abs(x) < tf.abs(y)  # adding to the smaller magnitude loses no digits
    base, other = tf.where(swaps, x, y), tf.where(swaps, y, x)
    return tf.where(isinf(base), tf.maximum(x, y), base + tf.math.softplus(other - base))


def round(a: Any, decimals: int = 0) -> Array:
    [a], scale = _floats(a), 10.0 ** builtins.abs(decimals)
    return tf.round(a * scale) / scale if decimals >= 0 else tf.round(a / scale) * scale


def where(condition: Any, x: Any, y: Any, /) -> Array:
    if not (tf.is_tensor(x) or tf.is_tensor(y)):
        x = asarray(x)
    return tf.where(*_truths(condition), *_common(x, y))


def clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = _numbers(a)[0] if low is None else maximum(a, low)
    return a if high is None else minimum(a, high)


# Reductions. `out` only holds NumPy's place among the positional arguments.


def _operand(a: Any, dtype: Any, out: None, convert: Callable[..., list[Array]] = _floats) -> Array:
    if out is not None:
        raise TypeError("a tensor cannot be written to, so `out` must be None")
    return convert(a)[0] if dtype is None else astype(a, dtype)


def _accumulation(op: Callable[..., Array]) -> Any:
    return lambda a, axis=None, dtype=None, out=None, keepdims=False: op(
        _operand(a, dtype, out), axis, keepdims
    )


def _selection(op: Callable[..., Array], convert: Callable[..., list[Array]]) -> Any:
    return lambda a, axis=None, out=None, keepdims=False: op(
        _operand(a, None, out, convert), axis, keepdims
    )


def _dispersion(finish: Callable[[Array], Array]) -> Any:
    def dispersion(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: Any = False,
    ) -> Array:
        a = _operand(a, dtype, out)
        squares = sum(square(a - mean(a, axis, keepdims=True)), axis, keepdims=keepdims)
        return finish(squares / maximum(sum(ones_like(a), axis, keepdims=keepdims) - ddof, 0))

    return dispersion


def _index(op: Callable[..., Array]) -> Any:
    def index(a: Any, axis: int | None = None, out: None = None, *, keepdims: Any = False) -> Array:
        a = _operand(a, None, out, _numbers)
        if axis is None:
            return tf.reshape(op(reshape(a, -1), 0), [1] * len(a.shape) * keepdims)
        return tf.expand_dims(op(a, axis), axis) if keepdims else op(a, axis)

    return index


sum, mean, prod = map(_accumulation, (tf.reduce_sum, tf.reduce_mean, tf.reduce_prod))
min, max = _selection(tf.reduce_min, _numbers), _selection(tf.reduce_max, _numbers)
any, all = _selection(tf.reduce_any, _truths), _selection(tf.reduce_all, _truths)
var, std = _dispersion(lambda x: x), _dispersion(sqrt)
argmin, argmax = _index(tf.argmin), _index(tf.argmax)


def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    a = _operand(a, dtype, None)
    return tf.cumsum(reshape(a, -1)) if axis is None else tf.cumsum(a, axis)


class linalg:  # noqa: N801
    @staticmethod
    def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Array:
        [x] = _floats(x)
        if ord is None:
            return sqrt(sum(x * x, axis, keepdims=keepdims))
        axes = tuple(range(len(x.shape)) if axis is None else np.ravel(axis).tolist())
        if len(axes) != 1:
            return tf.norm(x, ord, axes, keepdims)
        if ord in (inf, -inf):
            return (max if ord > 0 else min)(abs(x), axes, keepdims=keepdims)
        if ord == 0:
            return sum(x != 0, axes, x.dtype, keepdims=keepdims)
        return sum(abs(x) ** ord, axes, keepdims=keepdims) ** (1 / ord)


# Shapes and products


def _like(op: Callable[..., Array]) -> Any:
    return lambda a, dtype=None: op(_common(a)[0] if dtype is None else astype(a, dtype))


zeros_like, ones_like = _like(tf.zeros_like), _like(tf.ones_like)


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Array:
    a = _packed(a)
    return tf.broadcast_to(astype(fill_value, a.dtype if dtype is None else dtype), tf.shape(a))


def reshape(a: Any, /, shape: Any) -> Array:
    return tf.reshape(*_common(a), [shape] if isinstance(shape, int | np.integer) else shape)


def transpose(a: Any, axes: Any = None) -> Array:
    [a] = _common(a)
    return tf.transpose(a, None if axes is None else [axis % len(a.shape) for axis in axes])


def expand_dims(a: Any, axis: Any) -> Array:
    [a], axes = _common(a), np.ravel(axis)
    return functools.reduce(tf.expand_dims, sorted((axes % (len(a.shape) + len(axes))).tolist()), a)


def squeeze(a: Any, axis: Any = None) -> Array:
    return tf.squeeze(*_common(a), axis)


def _parts(arrays: Any) -> list[Array]:
    return tf.unstack(arrays) if tf.is_tensor(arrays) else _common(*arrays)


def stack(arrays: Sequence[Any], axis: int = 0) -> Array:
    return tf.stack(_parts(arrays), axis)


def concat(arrays: Sequence[Any], /, axis: int | None = 0) -> Array:
    parts = _parts(arrays)
    return tf.concat([reshape(x, -1) for x in parts] if axis is None else parts, axis or 0)


concatenate = concat


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    [ary] = _common(ary)
    if np.ndim(indices_or_sections) == 0:
        return tf.split(ary, int(indices_or_sections), axis)
    edges, before = [None, *indices_or_sections, None], [slice(None)] * range(len(ary.shape))[axis]
    return [ary[*before, start:end] for start, end in itertools.pairwise(edges)]


def matmul(x: Any, y: Any, /) -> Array:
    x, y = _numbers(x, y)
    if len(x.shape) == 1 or len(y.shape) == 1:
        return dot(x, y)
    if len(x.shape) == 3 and len(y.shape) == 2:
        # One product for each episode has a faster gradient on a CPU than one for all.
        y = tf.broadcast_to(y, [x.shape[0], *y.shape])
    return _product(x, y)


def dot(a: Any, b: Any) -> Array:
    a, b = _numbers(a, b)
    if len(a.shape) == 0 or len(b.shape) == 0:
        return a * b
    return tf.tensordot(a, b, [[len(a.shape) - 1], [builtins.max(len(b.shape) - 2, 0)]])


def cross(a: Any, b: Any, *, axis: int = -1) -> Array:
    (a0, a1, a2), (b0, b1, b2) = (tf.unstack(x, 3, axis) for x in _numbers(a, b))
    return tf.stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)
