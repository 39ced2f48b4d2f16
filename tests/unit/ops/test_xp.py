"""Every function of `xp` equals NumPy's of the same name."""

import inspect
import operator
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from meta_mb.ops import xp

SMALL = st.integers(-32, 32).map(lambda n: n / 8)  # exact in float32, with ties and halves
EXTREME = SMALL | st.sampled_from(
    [np.inf, -np.inf, np.nan, 2.0**100, -(2.0**100), -(2.0**33), 2**-20, 80.0]
)
SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, max_side=4)
DTYPES = st.sampled_from([None, np.float32, np.float64, np.int32, float, int, bool, "float32"])


class Tensor(NamedTuple):
    """An argument that `xp` gets as a tensor, and NumPy as an array."""

    value: np.ndarray


def operand(draw, shape, floats=SMALL, kinds="ffdib"):
    """Floats, integers or truth values, as a tensor or as a constant."""
    dtype, elements = {
        "f": (np.float32, floats),
        "d": (np.float64, floats),
        "i": (np.int32, st.integers(-4, 4)),
        "b": (bool, st.booleans()),
    }[draw(st.sampled_from(kinds))]
    value = draw(arrays.arrays(dtype, shape, elements=elements, fill=st.nothing()))
    return draw(st.sampled_from([Tensor, Tensor, np.asarray, np.ndarray.tolist]))(value)


def operands(draw, count, *options):
    shapes = draw(arrays.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=3))
    return [operand(draw, shape, *options) for shape in shapes.input_shapes]


def axes(shape, several=True):
    one = st.integers(-len(shape), len(shape) - 1)
    return one | arrays.valid_tuple_axes(len(shape), min_size=1) if several else one


def call(draw, required, **optional):
    """The first few options by position, some of the others by name, and the rest left out."""
    values = [(name, draw(x)) for name, x in optional.items()]
    count = draw(st.integers(0, len(values)))
    named = {name: x for name, x in values[count:] if draw(st.booleans())}
    return [*required, *(x for _, x in values[:count])], named


def elementwise(count, floats=EXTREME):
    return lambda draw: (operands(draw, count, floats), {})


def modulo(draw):
    x, y = operands(draw, 2, SMALL, "ffdi")
    assume(np.all(plain(y)))
    return [x, y], {}


def reduction(*names, floats=SMALL):
    def case(draw):
        shape = draw(SHAPES)
        options = {
            "axis": st.none() | axes(shape),
            "dtype": st.sampled_from([None, np.float64]),
            "out": st.none(),
            "ddof": st.just(0) if min(shape) == 1 else st.integers(0, 1),
            "keepdims": st.booleans(),
        }
        return call(draw, [operand(draw, shape, floats)], **{x: options[x] for x in names})

    return case


def along_one_axis(**keywords):
    def case(draw):
        shape = draw(SHAPES)
        given, named = call(draw, [operand(draw, shape)], axis=st.none() | axes(shape, False))
        return given, named | draw(st.fixed_dictionaries({}, optional=keywords))

    return case


def clip(draw):
    x, *bounds = operands(draw, 3)
    low, high = (draw(st.sampled_from([bound, bound, None])) for bound in bounds)
    named = [{"a_min": low, "a_max": high}, {"min": low, "max": high}, {"max": high}]
    return draw(st.sampled_from([([x, low, high], {}), *(([x], names) for names in named)]))


def norm(draw):
    shape = draw(SHAPES)
    orders = st.sampled_from([None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf])
    axis = axes(shape, False)
    if len(shape) > 1 and draw(st.booleans()):
        orders, axis = (
            st.sampled_from([None, "fro", 1, 2, np.inf]),
            st.sampled_from([(0, 1), (-1, 0)]),
        )
    options = {"ord": orders, "axis": axis, "keepdims": st.booleans()}
    given, named = call(draw, [operand(draw, shape)], **options)
    order = given[1] if len(given) > 1 else named.get("ord")
    assume(len(given) > 2 or "axis" in named or len(shape) == 1 or order in (None, 1, 2, np.inf))
    return given, named


def typed(draw):
    return call(draw, [operand(draw, draw(SHAPES))], dtype=DTYPES)


def joined(axis):
    def case(draw):
        shape = draw(SHAPES)
        parts = [operand(draw, shape) for _ in range(draw(st.integers(1, 3)))]
        return call(draw, [parts], axis=axis(shape))

    return case


def split(draw):
    shape = draw(SHAPES)
    cuts = st.sampled_from([1, 2, shape[0]]) | st.lists(st.integers(-5, 5), max_size=3)
    return call(
        draw, [Tensor(np.array(plain(operand(draw, shape)))), draw(cuts)], axis=axes(shape, False)
    )


def reshape(draw):
    shape = draw(SHAPES)
    new = draw(st.sampled_from([-1, int(np.prod(shape)), shape[::-1], [-1, shape[0]], (1, -1)]))
    x = operand(draw, shape)
    return draw(st.sampled_from([([x, new], {}), ([x], {"shape": new})]))


def product(draw):
    signature = np.matmul.signature
    shapes = draw(arrays.mutually_broadcastable_shapes(signature=signature, max_dims=2, max_side=3))
    return [operand(draw, shape, SMALL, "ffdi") for shape in shapes.input_shapes], {}


def cross(draw):
    shapes = draw(st.permutations([(3,), (2, 3), (3, 3), (3, 3)]))[:2]
    named = {} if (2, 3) in shapes else draw(st.sampled_from([{"axis": 0}, {"axis": -1}]))
    return [operand(draw, shape, SMALL, "ffdi") for shape in shapes], named


def one(draw):
    return operand(draw, draw(SHAPES))


GROUPS = {
    "abs sign square floor ceil sqrt exp expm1 log log1p sinh cosh tanh": elementwise(1),
    "arcsin asin arccos acos arctan atan isfinite isinf isnan logical_not": elementwise(1),
    "sin cos tan": elementwise(1, SMALL),
    "logical_and logical_or logical_xor arctan2 atan2 minimum maximum logaddexp": elementwise(2),
    "hypot": elementwise(2, SMALL | st.just(2.0**100)),
    "power pow": elementwise(2, SMALL),
    "mod remainder": modulo,
    "where": elementwise(3),
    "clip": clip,
    "round": lambda draw: call(draw, [one(draw)], decimals=st.integers(-1, 2)),
    "sum mean prod": reduction("axis", "dtype", "out", "keepdims"),
    "min max any all": reduction("axis", "out", "keepdims", floats=EXTREME),
    "std var": reduction("axis", "dtype", "out", "ddof", "keepdims"),
    "argmin argmax": along_one_axis(keepdims=st.booleans()),
    "cumsum": along_one_axis(dtype=st.just(np.float64)),
    "linalg.norm": norm,
    "array asarray zeros_like ones_like": typed,
    "astype": lambda draw: ([Tensor(np.array(plain(one(draw)))), draw(DTYPES.filter(bool))], {}),
    "full_like": lambda draw: call(draw, [one(draw), draw(SMALL)], dtype=DTYPES),
    "reshape": reshape,
    "expand_dims": lambda draw: ([one(draw), draw(st.integers(-2, 1))], {}),
    "transpose": lambda draw: call(
        draw, [operand(draw, (2, 3, 1))], axes=st.sampled_from([None, (1, 0, 2), (-1, 0, 1)])
    ),
    "squeeze": lambda draw: call(
        draw, [operand(draw, (1, 2, 1))], axis=st.sampled_from([None, 0, -1, (0, 2)])
    ),
    "stack": joined(lambda shape: axes((1, *shape), False)),
    "concat concatenate": joined(lambda shape: st.none() | axes(shape, False)),
    "split": split,
    "matmul dot": product,
    "cross": cross,
}
CASES = {name: case for names, case in GROUPS.items() for name in names.split()}


def replaced(value, change):
    """Arguments, with each `Tensor` changed."""
    if isinstance(value, Tensor):
        return change(value.value)
    if isinstance(value, dict):
        return {name: replaced(x, change) for name, x in value.items()}
    return [replaced(x, change) for x in value] if isinstance(value, list) else value


def plain(value):
    return replaced(value, np.asarray)


def eagerly(function, arguments):
    positional, named = replaced(arguments, tf.constant)
    return function(*positional, **named)


def under_xla(function, arguments):
    def traced(tensors):
        remaining = iter(tensors)
        positional, named = replaced(arguments, lambda _: next(remaining))
        return function(*positional, **named)

    tensors = []
    replaced(arguments, lambda x: tensors.append(tf.constant(x)))
    return tf.function(traced, jit_compile=True, autograph=False)(tensors)


def check(name, arguments, run):
    find, (positional, named) = operator.attrgetter(name), plain(arguments)
    try:
        with np.errstate(all="ignore"):
            wanted = find(np)(*positional, **named)
    except (TypeError, ValueError):  # what NumPy refuses, no reward can use
        assume(False)
    got = run(find(xp), arguments)
    for ours, theirs in zip(got, wanted, strict=True) if name == "split" else [(got, wanted)]:
        assert ours.shape == theirs.shape
        assert ours.dtype != tf.bool or theirs.dtype == bool
        is_test = name.startswith(("is", "logical", "any", "all"))
        assert ours.dtype == tf.bool or not is_test
        tolerance = 2e-3 if theirs.dtype == np.float16 else 2e-5  # NumPy's type for sin(True)
        with np.errstate(over="ignore"):
            ours, theirs = (np.asarray(x).astype(np.float32) for x in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=2e-6)


def test_every_function_has_a_case():
    offered = {name: x for name, x in vars(xp).items() if not name.startswith("_")}
    offered |= {f"linalg.{name}": x for name, x in inspect.getmembers(xp.linalg) if name[0] != "_"}
    functions = {name for name, x in offered.items() if inspect.isroutine(x)}
    assert functions - {"stop_gradient", "conv2d"} == set(CASES)
    for name in ("pi", "e", "inf", "nan", "newaxis"):
        np.testing.assert_equal(offered[name], getattr(np, name))


@pytest.mark.parametrize("name", CASES)
@given(data=st.data())
def test_a_function_equals_numpys(name, data):
    check(name, list(CASES[name](data.draw)), eagerly)


@pytest.mark.parametrize("name", [names.split()[-1] for names in GROUPS])
@settings(max_examples=4)
@given(data=st.data())
def test_a_compiled_function_equals_numpys(name, data):
    positional, named = CASES[name](data.draw)
    if name == "linalg.norm":  # XLA refuses a matrix's spectral norm
        assume(2 not in [*positional[1:2], named.get("ord")])
    check(name, [positional, named], under_xla)


@pytest.mark.parametrize("run", [eagerly, under_xla])
def test_logaddexp_holds_at_the_extremes(run):
    x = np.array([-np.inf, -1e30, -1e10, -100, 0, 1, 100, 1e10, 1e30, np.inf, np.nan], np.float32)
    for y in (Tensor(x[:, None]), 0.0):
        check("logaddexp", [[Tensor(x), y], {}], run)


def test_constants_and_counts_mix_with_imagined_states():
    obs = tf.ones([2, 3])
    terms = [
        xp.sum(obs > 0, -1, keepdims=True),
        xp.where(obs > 0, 1, 0),
        xp.where(obs > 0, np.ones(3), np.zeros(3)),
        xp.maximum(np.zeros(3), obs),
        xp.array([1, 2, 3]),
        xp.sqrt(2),
        xp.astype(obs > 0, float),
    ]
    assert {x.dtype for x in terms} == {tf.float32}
