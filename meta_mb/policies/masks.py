"""Invalid action masking (Huang and Ontañón 2022), beside the real environment."""

from typing import Any

import numpy as np

from meta_mb.core import Params
from meta_mb.policies.heads import RULED_OUT, restricted
from meta_mb.policies.policy import Acted, Policy


def masked_step(
    policy: Policy,
    params: Params,
    obs: np.ndarray,
    state: np.ndarray | None,
    noise: np.ndarray,
    forbidden: np.ndarray | None,
) -> Acted:
    """`policy.step`, without the `[..., action_width]` options that are `forbidden`.

    Taking them out of the Gumbel noise samples from the masked distribution. A policy that plans
    may still choose one, and then gets an allowed one in its place.
    """
    if forbidden is None:
        return policy.step(params, obs, state, noise)
    spec, is_gumbel = policy.spec, noise.shape == forbidden.shape
    scores: Any = np.where(forbidden, RULED_OUT, noise if is_gumbel else 0).astype(np.float32)
    actions, extras, state = policy.step(params, obs, state, scores if is_gumbel else noise)
    is_refused = spec.by_factor(spec.one_hot(actions) & forbidden).any(axis=-1)
    actions = np.where(is_refused, spec.decode(scores), actions)
    return actions, extras | restricted(extras, forbidden, np) | {"forbidden": forbidden}, state
