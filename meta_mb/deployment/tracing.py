"""Tracing NumPy code into an ONNX graph, so that a policy is written only once."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from meta_mb.core import UserError

_LAST = np.iinfo(np.int64).max


class Graph:
    """The nodes so far. All floats are float32.

    Args:
        batch: The rows of the example inputs: a prime that divides no other size, so that any
            axis whose size it divides is known to grow with the batch.
    """

    def __init__(self, batch: int) -> None:
        self.batch, self._names = batch, (f"v{n}" for n in itertools.count())
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self.inputs: list[Traced] = []

    def input(self, name: str, example: np.ndarray) -> "Traced":
        self.inputs.append(Traced(self, name, example))
        return self.inputs[-1]

    def node(self, op: str, inputs: Sequence[Any], example: Any, **attributes: Any) -> "Traced":
        """`example` is what NumPy gives for the example inputs."""
        names = [self.traced(x).name for x in inputs]
        self.nodes.append(helper.make_node(op, names, [name := next(self._names)], **attributes))
        return Traced(self, name, example)

    def traced(self, value: Any, dtype: Any = None) -> "Traced":
        """A constant, or a value in another type."""
        if isinstance(value, Traced):
            if dtype is None or value.dtype == _narrow(dtype):
                return value
            kind = helper.np_dtype_to_tensor_dtype(_narrow(dtype))
            return self.node("Cast", [value], value.example.astype(dtype), to=kind)
        array = np.asarray(value).astype(_narrow(dtype or np.asarray(value).dtype))
        if array.shape[:1] == (self.batch,):  # it was made to fit the example's rows
            if (array != array[:1]).any():
                raise UserError("the policy makes an array whose rows depend on their number")
            rows = self.node("Shape", [self.inputs[0]], np.array([self.batch]), end=1)
            shape = self.node("Concat", [rows, np.array(array.shape[1:], int)], array.shape, axis=0)
            return self.node("Expand", [array[:1], shape], array)
        self.initializers.append(numpy_helper.from_array(array, name := next(self._names)))
        return Traced(self, name, array)


def _narrow(dtype: Any) -> np.dtype[Any]:
    return np.dtype(np.float32 if np.dtype(dtype).kind == "f" else dtype)


class Traced(NDArrayOperatorsMixin):
    """Stands in for an array. NumPy's functions add nodes for it, and work its `example` out."""

    def __init__(self, graph: Graph, name: str, example: Any) -> None:
        self.graph, self.name = graph, name
        self.example = np.asarray(example).astype(_narrow(np.asarray(example).dtype))
        self.shape, self.dtype, self.ndim = (
            self.example.shape,
            self.example.dtype,
            self.example.ndim,
        )

    def __len__(self) -> int:
        return len(self.example)

    def __bool__(self) -> bool:
        raise UserError("the policy branches on a value, which ONNX cannot follow; use xp.where")

    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray:
        raise UserError("the policy turns its input into a plain array, which cannot be exported")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, graph = ufunc.__name__, self.graph
        if method != "__call__" or options.keys() - {"out"} or name not in _UFUNCS | _COMPOSED:
            raise UserError(f"the policy calls xp.{name} in a way that cannot be exported")
        if name in _COMPOSED:
            return _COMPOSED[name](*inputs)
        with np.errstate(all="ignore"):
            example = ufunc(*_examples(inputs))
        is_comparison = example.dtype == bool and not name.startswith(("logical", "bitwise"))
        dtype = np.result_type(*_examples(inputs)) if is_comparison else example.dtype
        return graph.node(_UFUNCS[name], [graph.traced(x, dtype) for x in inputs], example)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if (name := function.__name__) not in _FUNCTIONS:
            raise UserError(f"the policy calls xp.{name}, which cannot be exported")
        example = function(*_examples(arguments), **{k: _examples(x) for k, x in options.items()})
        return _FUNCTIONS[name](self.graph, example, *arguments, **options)

    def __getitem__(self, index: Any) -> "Traced":
        items = list(index) if isinstance(index, tuple) else [index]
        spare = self.ndim - sum(x is not None and x is not ... for x in items)
        place = next((n for n, x in enumerate(items) if x is ...), len(items))
        items[place : place + 1] = [slice(None)] * spare
        result = self
        for axis, item in reversed(list(enumerate(x for x in items if x is not None))):
            example = result.example[(slice(None),) * axis + (item,)]
            if not isinstance(item, slice):
                result = self.graph.node("Gather", [result, np.asarray(item)], example, axis=axis)
            elif item != slice(None):
                start, stop, step = item.indices(self.shape[axis])
                edges = [start], [-_LAST if stop < 0 else stop], [axis], [step]
                result = self.graph.node("Slice", [result, *map(np.array, edges)], example)
        return _reshaped(self.graph, self.example[index], result)

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        return self.graph.traced(self, dtype)

    def reshape(self, *shape: Any) -> "Traced":
        return _reshaped(self.graph, self.example.reshape(*shape), self)

    def take(self, indices: Any, axis: int) -> "Traced":
        return self[(slice(None),) * (axis % self.ndim) + (indices,)]

    def argmax(self, axis: int) -> Any:
        return np.argmax(self, axis=axis)

    def copy(self) -> "Traced":
        return self

    def any(self) -> bool:
        """Any row may be true, so work that is skipped when none is must be done."""
        return True


def _examples(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_examples, value))
    return value.example if isinstance(value, Traced) else value


def _reshaped(graph: Graph, example: np.ndarray, x: Traced, *_: Any, **__: Any) -> Traced:
    if x.shape == example.shape:
        return x
    if not example.size:
        return graph.traced(example)
    shape = [-1 if size % graph.batch == 0 else size for size in example.shape]
    return graph.node("Reshape", [x, np.array(shape, int)], example)


def _joined(graph: Graph, example: np.ndarray, parts: Any, axis: int = 0, **_: Any) -> Traced:
    typed = [graph.traced(x, example.dtype) for x in parts if np.size(_examples(x))]
    return graph.node("Concat", typed, example, axis=axis)


def _stacked(graph: Graph, example: np.ndarray, parts: Any, axis: int = 0) -> Traced:
    return _joined(graph, example, [np.expand_dims(x, axis) for x in parts], axis)


def _split(graph: Graph, examples: Any, x: Traced, _: Any, axis: int = 0) -> list[Traced]:
    edges = np.cumsum([0, *(part.shape[axis] for part in examples)]).tolist()
    return [x.take(slice(*pair), axis) for pair in itertools.pairwise(edges)]


def _where(graph: Graph, example: np.ndarray, condition: Any, *choices: Any) -> Traced:
    dtype = np.float32 if example.dtype == bool else example.dtype
    inputs = graph.traced(condition, bool), *(graph.traced(x, dtype) for x in choices)
    return graph.node("Where", inputs, example.astype(dtype)).astype(example.dtype)


def _clipped(graph: Graph, example: np.ndarray, x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _reduction(op: str) -> Callable[..., Traced]:
    def reduced(graph: Graph, example: Any, x: Traced, axis: Any, keepdims: bool = False) -> Traced:
        inputs = x.astype(example.dtype), np.ravel(axis)
        return graph.node(op, inputs, example, keepdims=int(keepdims))

    return reduced


def _filled(graph: Graph, example: np.ndarray, *_: Any, **__: Any) -> Traced:
    return graph.traced(example)


_UFUNCS = {
    **{name: name.capitalize() for name in ("add", "tanh", "exp", "log", "sqrt", "sign", "sin")},
    **{name: name.capitalize() for name in ("cos", "floor", "ceil", "equal", "greater", "less")},
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "negative": "Neg"},
    **{"maximum": "Max", "minimum": "Min", "absolute": "Abs", "matmul": "MatMul", "rint": "Round"},
    **{"greater_equal": "GreaterOrEqual", "less_equal": "LessOrEqual", "arctan": "Atan"},
    **{f"{kind}_{x}": x.capitalize() for kind in ("logical", "bitwise") for x in ("and", "or")},
    **{"logical_not": "Not", "invert": "Not"},
}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "square": lambda x: x * x,
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-np.abs(x - y))),
    "not_equal": lambda x, y: ~(x == y),
    "remainder": lambda x, y: x - y * np.floor(x / y),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("reshape", "expand_dims", "squeeze"), _reshaped),
    **dict.fromkeys(("zeros_like", "ones_like", "full_like"), _filled),
    **dict.fromkeys(("shape", "ndim", "array_equal"), lambda graph, example, *_: example),
    **{name: _reduction(f"Reduce{name.capitalize()}") for name in ("sum", "mean", "max", "min")},
    "concatenate": _joined,
    "stack": _stacked,
    "split": _split,
    "where": _where,
    "clip": _clipped,
    "astype": lambda graph, example, x, dtype: x.astype(dtype),
    "dot": lambda graph, example, x, y: x @ y,
    "transpose": lambda graph, example, x, axes: graph.node("Transpose", [x], example, perm=axes),
    "argmax": lambda graph, example, x, axis: graph.node(
        "ArgMax", [x.astype(np.float32)], example, axis=axis, keepdims=0
    ),
}
