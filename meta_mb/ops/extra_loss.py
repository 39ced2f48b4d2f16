"""A loss of the user's own: what it is given, and what it must return."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from meta_mb.core import Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.errors import describe
from meta_mb.ops.masked import masked, masked_mean


@dataclass(frozen=True)
class LossBatch:
    """N steps as float32 tensors, in the environment's units. Padding holds zeros.

    Attributes:
        observations, next_observations: `[N, observation size]`.
        actions: `[N, action size]`.
        rewards: `[N]`.
        valid: `[N]` truth values, false for padding.
        advantages: `[N]` in a policy gradient, and else None.
    """

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    valid: Array
    advantages: Array | None = None

    @classmethod
    def of(cls, valid: Array, **columns: Array) -> LossBatch:
        """From arrays of any type, whose leading axes are those of `valid`."""
        rows = {name: as_rows(x, valid) for name, x in columns.items()}
        return cls(valid=tf.reshape(valid, [-1]), **rows)

    def mean(self, values: Array) -> Array:
        """The mean of all numbers in `[N, ...]` values, without the padding."""
        if values.shape[:1] != self.valid.shape:
            raise UserError(
                f"batch.mean takes a row for each of the {self.valid.shape[0]} steps, "
                f"not the shape {values.shape}"
            )
        return tf.reduce_mean(masked_mean(values, self.valid))


@dataclass(frozen=True)
class PolicyOutputs:
    """The policy that is being trained.

    Attributes:
        distribution: At each step, its `mean` and `log_std` as `[N, action size]`, or its `logits`.
        weights: The trainable ones, by name.
        at: Gives the distribution for other observations, unless the policy is recurrent.
        unadapted: In a meta-update the others are the adapted policy's, and this is its start.
    """

    distribution: Mapping[str, Array]
    weights: Params
    at: Callable[[Array], Mapping[str, Array]]
    unadapted: PolicyOutputs | None = None


@dataclass(frozen=True)
class ModelOutputs:
    """The member of the ensemble that is being trained.

    Attributes:
        next_observations: Its mean prediction, like the batch's.
        weights: The trainable ones, by name.
        at: Gives that prediction for other observations and actions, unless it is recurrent.
    """

    next_observations: Array
    weights: Params
    at: Callable[[Array, Array], Array]


PolicyLoss = Callable[[LossBatch, PolicyOutputs], tf.Tensor]
ModelLoss = Callable[[LossBatch, ModelOutputs], tf.Tensor]


@dataclass(frozen=True)
class ExtraLoss:
    """A `PolicyLoss` or a `ModelLoss`, with its weight."""

    function: Callable[[LossBatch, Any], tf.Tensor]
    weight: float = 1.0

    def __call__(self, batch: LossBatch, outputs: PolicyOutputs | ModelOutputs) -> Array:
        """Its value before weighting."""
        name, sources = getattr(self.function, "__name__", "your loss"), _tensors(outputs)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            try:
                loss = self.function(batch, outputs)
            except UserError:
                raise
            except Exception as error:
                raise UserError(f"{name} failed: {describe(error)}. {_hint(outputs)}") from error
        if not tf.is_tensor(loss) or loss.shape != () or not loss.dtype.is_floating:
            given = f"{loss.dtype.name} of shape {loss.shape}" if tf.is_tensor(loss) else None
            raise UserError(
                f"{name} must return one floating-point number as a tensor, such as "
                f"batch.mean(x) gives, not a {given or type(loss).__name__}"
            )
        if self.weight and all(x is None for x in tape.gradient(loss, sources)):
            raise UserError(
                f"{name} has no gradient, so it would teach nothing. The batch is fixed data; "
                "make the loss depend on its second argument, the network's outputs"
            )
        return tf.cast(loss, tf.float32)


def _tensors(outputs: PolicyOutputs | ModelOutputs) -> list[Array]:
    """All through which a gradient can reach the weights."""
    if isinstance(outputs, ModelOutputs):
        found = [outputs.next_observations]
    else:
        found = [*outputs.distribution.values()]
        found += _tensors(outputs.unadapted) if outputs.unadapted else []
    return [x for x in (*found, *outputs.weights.values()) if tf.is_tensor(x)]


def _hint(outputs: PolicyOutputs | ModelOutputs) -> str:
    hint = "It is called with (batch, outputs) and compiled, so it has tensors and no NumPy arrays"
    if isinstance(outputs, ModelOutputs):
        return hint
    meta = "" if outputs.unadapted else ", and only a meta-update has `unadapted`"
    return f"{hint}. This policy's distribution has {' and '.join(outputs.distribution)}{meta}"


def as_rows(x: Array, valid: Array) -> Array:
    """Float32, with zeros for padding, and one axis in place of those of `valid`."""
    shape = [math.prod(valid.shape), *x.shape[len(valid.shape) :]]
    return tf.reshape(masked(tf.cast(x, tf.float32), valid), shape)
