"""An environment's reward and termination functions, made ready for compiled code."""

import dataclasses
import traceback
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.errors import describe
from meta_mb.core.registry import import_object
from meta_mb.core.settings import ModelSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.ops import xp

Rule = Callable[[Array, Array, Array], Array]


def chosen_rules(spec: EnvSpec, settings: ModelSettings) -> EnvSpec:
    """The spec with the functions that the settings name, and None for those to learn."""
    changes: dict[str, Any] = {}
    for name in ("reward", "terminated"):
        if (choice := getattr(settings, name)) != "auto":
            changes[name] = None if choice == "learned" else import_object(choice)
    return dataclasses.replace(spec, **changes)


def compiled_rules(spec: EnvSpec) -> tuple[Rule | None, Rule | None]:
    """The reward and the termination rule. Functions that cannot be compiled are refused."""
    return (
        None if spec.reward is None else _rule("reward", spec.reward, tf.float32, spec),
        None if spec.terminated is None else _rule("terminated", spec.terminated, tf.bool, spec),
    )


def _rule(name: str, function: TransitionFunction, dtype: Any, spec: EnvSpec) -> Rule:
    def rule(obs: Array, action: Array, next_obs: Array) -> Array:
        return tf.cast(function(obs, action, next_obs, xp), dtype)

    rows = [11, 13]
    sizes = spec.observation_size, spec.action_size, spec.observation_size
    advice = (
        "It gets tensors with leading batch axes: index them as obs[..., 0] or by slices, call "
        "xp's functions instead of NumPy's functions and methods, and use xp.where instead of "
        "if or of arithmetic on truth values."
    )
    try:
        traced = tf.function(rule, autograph=False).get_concrete_function(
            *[tf.TensorSpec([*rows, size]) for size in sizes]
        )
    except Exception as error:
        cause = describe(error).splitlines()[0]
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename == file:
                cause = f"{describe(error).splitlines()[0]}, in `{frame.line}`"
        raise UserError(
            f"the function {name}(obs, action, next_obs, xp) cannot be compiled ({cause}). {advice}"
        ) from error
    if traced.output_shapes != rows:
        raise UserError(
            f"the function {name}() must give one value for each transition, but for "
            f"a batch of shape {tuple(rows)} it gave shape {traced.output_shapes}. {advice}"
        )
    return rule
