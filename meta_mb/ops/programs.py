"""Traced graphs, registered with TensorFlow under names that follow from what they compute.

XLA finds what it has compiled, in memory and on disk, by a function's name, and TensorFlow's own
names hold a running number. Registering a function under another takes its eager context, which is
not public: this file is why TensorFlow's minor version is pinned.
"""

import hashlib
from typing import Any

from tensorflow.python.eager import context

_NUMBERED = (
    "_gradient_op_type",
    "_user_specified_name",
    "backward_function_name",
    "forward_function_name",
)
"""Attributes that hold a running number, and that running a function does not need."""


class Program:
    """A concrete function of a flat list of tensors. Equal ones are compiled once."""

    def __init__(self, concrete: Any) -> None:
        library = concrete.graph.as_graph_def().library.function
        self._library = {x.signature.name: x for x in library}
        self._names: dict[str, str] = {}
        self.name = self._register(concrete.function_def)
        self._captured, self._outputs = concrete.captured_inputs, len(concrete.outputs)
        del self._library

    def __call__(self, *tensors: Any) -> list[Any]:
        inputs = [*tensors, *self._captured]
        return context.context().call_function(self.name.encode(), inputs, self._outputs) or []

    def _register(self, traced: Any) -> str:
        """Register a function after all that it calls, and give its new name."""
        if (old := traced.signature.name) in self._names:
            return self._names[old]
        function = type(traced)()
        function.CopyFrom(traced)
        for owner in function, *function.node_def, *function.arg_attr.values():
            for name in _NUMBERED:
                owner.attr.pop(name, None)
            for value in owner.attr.values():
                for callee in [value.func] if value.HasField("func") else value.list.func:
                    callee.name = self._register(self._library[callee.name])
        for unused in function.signature.input_arg:  # a loop's condition names these after itself
            unused.name = unused.name.replace(old.lower(), "")
        function.signature.name = ""
        digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()
        self._names[old] = function.signature.name = name = f"program_{digest[:32]}"
        if not context.context().has_function(name):
            context.context().add_function_def(function)
        return name
