"""Compiling with XLA."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import tensorflow as tf

if joblib.cpu_count() < (os.cpu_count() or 1):  # TensorFlow does not see a container's CPU quota
    for _pool in ("INTRAOP", "INTEROP"):
        os.environ.setdefault(f"TF_NUM_{_pool}_THREADS", str(joblib.cpu_count()))


def graph(function: Callable[..., Any], jit_compile: bool | None = None) -> Any:
    """A `tf.function` whose traces are counted by themselves.

    TensorFlow counts them by code object, so a method of several objects would warn of retracing.
    """
    own: Any = partial(function)
    own.__name__ = getattr(function, "__name__", "function")
    return tf.function(own, jit_compile=jit_compile, autograph=False)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    return graph(function, jit_compile=True)


def compile_each(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `function(item, *shared)` into one compiled call `f(items, *shared)`.

    `items` is any nest of arrays with a leading axis of tasks or members. The function is compiled
    once with XLA, runs on each slice of that axis, and its results are stacked.

    On a CPU this beats one program over the whole axis: TensorFlow runs the slices on separate
    cores, and each slice's arrays stay in its core's cache.
    """
    compiled = jit(function)

    def run(items: Any, *shared: Any) -> Any:
        columns = [tf.unstack(leaf) for leaf in tf.nest.flatten(items)]
        slices = [tf.nest.pack_sequence_as(items, row) for row in zip(*columns, strict=True)]
        results = [compiled(item, *shared) for item in slices]
        return tf.nest.map_structure(lambda *parts: tf.stack(parts), *results)

    return graph(run)
