"""From a network's outputs to an action distribution, and sampling it, in either namespace."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec
from meta_mb.core.arrays import Array

RULED_OUT = -1e4  # a logit whose probability is 0, and whose products are finite

Transform = Callable[[Array, Any], Array]


def head_size(spec: EnvSpec, has_std: bool = True) -> int:
    """The outputs that are needed: a logit for each choice, or a mean and perhaps a std."""
    return spec.action_width * (2 if has_std and not spec.discrete else 1)


def gaussian(output: Array, mean_of: Transform, log_std_of: Transform, xp: Any) -> dict[str, Array]:
    """A diagonal Gaussian. Each paper bounds its mean and standard deviation in its own way."""
    mean, raw_std = xp.split(output, 2, -1)
    return {"mean": mean_of(mean, xp), "log_std": log_std_of(raw_std, xp)}


def categorical(output: Array, spec: EnvSpec, xp: Any) -> dict[str, Array]:
    """A softmax, or one for each factor of the action."""
    if spec.action_size == 1:
        return {"logits": output}
    return {"factors": xp.where(spec.options, spec.by_factor(output, xp), RULED_OUT)}


def restricted(distribution: Mapping[str, Array], forbidden: Array, xp: Any) -> dict[str, Array]:
    """The logits, with no chance left for the `[..., action_width]` options that a mask forbids."""
    return {
        name: xp.where(xp.reshape(forbidden, [-1, *x.shape[1:]]), RULED_OUT, x)
        for name, x in distribution.items()
        if name in ("logits", "factors")
    }


def draw(distribution: dict[str, Array], noise: Array, xp: Any) -> Array:
    """A sample, given standard normal noise; or a one-hot one, given Gumbel noise."""
    if (factors := distribution.get("factors")) is not None:
        each = draw({"logits": factors}, xp.reshape(noise, [-1, *factors.shape[1:]]), xp)
        return xp.reshape(each, [-1, *noise.shape[1:]])
    if "logits" not in distribution:
        return distribution["mean"] + xp.exp(distribution["log_std"]) * noise
    choice = xp.argmax((logits := distribution["logits"]) + noise, axis=-1)[..., None]
    return xp.astype(choice == np.arange(logits.shape[-1]), logits.dtype)
