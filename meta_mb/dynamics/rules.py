"""An environment's reward and termination functions, made ready for compiled code."""

import dataclasses
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.errors import describe
from meta_mb.core.imports import import_object
from meta_mb.core.settings import ModelSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.environments.portable import FoundRule
from meta_mb.ops import xp

Rule = Callable[[Array, Array, Array], Array]


_TYPES = {"reward": tf.float32, "terminated": tf.bool}


def chosen_rules(spec: EnvSpec, settings: ModelSettings) -> tuple[EnvSpec, dict[str, Rule]]:
    """The spec with the functions to use, and those functions by name, made for compiled code.

    One that the user named must compile. One that we found is left to be learned if it does not.
    """
    functions: dict[str, Any] = {}
    compiled = {}
    for name in _TYPES:
        choice, function = getattr(settings, name), getattr(spec, name)
        if choice != "auto":
            function = None if choice == "learned" else import_object(choice)
        try:
            if function is not None:
                compiled[name] = compiled_rule(name, function, spec)
        except UserError as error:
            if not isinstance(function, FoundRule):
                raise
            warnings.warn(f"the model learns {name}() instead, since {error}", stacklevel=1)
        functions[name] = function if name in compiled else None
    return dataclasses.replace(spec, **functions), compiled


def compiled_rule(name: str, function: TransitionFunction, spec: EnvSpec) -> Rule:
    """A `reward`, `terminated`, `cost` or `constraint` for tensors. One that fails is refused."""

    def rule(obs: Array, action: Array, next_obs: Array) -> Array:
        if spec.history:
            obs, next_obs = (x[..., : spec.plain.observation_size] for x in (obs, next_obs))
        return tf.cast(function(obs, action, next_obs, xp), _TYPES.get(name, tf.float32))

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
