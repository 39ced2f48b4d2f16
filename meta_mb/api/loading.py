"""Using a trained policy. This needs NumPy alone."""

from typing import Any

import numpy as np

from meta_mb.core import Params, UserError
from meta_mb.core.settings import PolicySettings
from meta_mb.policies import GaussianMLPPolicy, Policy
from meta_mb.runs.files import PathLike
from meta_mb.runs.record import RunRecord
from meta_mb.runs.snapshots import read_snapshot


class TrainedPolicy:
    """A policy with its parameters, and the record of the run that they came from."""

    def __init__(self, policy: Policy, params: Params, record: RunRecord, seed: int | None) -> None:
        self.policy, self.params, self.record = policy, params, record
        self._rng = np.random.default_rng(seed)

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, in the environment's own units.

        The signature is that of Stable-Baselines3. The second result is a recurrent policy's
        next state, and None for any other.
        """
        spec = self.policy.spec
        obs = np.asarray(obs, np.float32)
        if obs.ndim not in (1, 2) or obs.shape[-1] != spec.observation_size:
            raise UserError(
                f"the observation must have shape ({spec.observation_size},) or "
                f"(batch, {spec.observation_size}), not {obs.shape}"
            )
        if not np.isfinite(obs).all():
            raise UserError("the observation holds NaN or infinity")
        rows = np.atleast_2d(obs)
        shape = len(rows), spec.action_size
        noise = np.zeros(shape, "f") if deterministic else self._rng.standard_normal(shape, "f")
        actions, _ = self.policy.act(self.params, rows, noise)
        return actions if obs.ndim == 2 else actions[0], None


def load_policy(
    snapshot: PathLike, *, policy: Policy | None = None, seed: int | None = None
) -> TrainedPolicy:
    """Load the policy of a snapshot file, or of a run folder's newest snapshot.

    Args:
        policy: The policy object, if the run was built with one of your own.
        seed: Of the exploration noise.
    """
    loaded = read_snapshot(snapshot, only="policy/")
    if policy is None:
        if own := loaded.record.components.get("policy"):
            raise UserError(
                f"the snapshot holds the weights of a {own}, whose code is not stored. "
                "Pass one from Python: load_policy(snapshot, policy=...)"
            )
        settings = PolicySettings().merged(loaded.record.settings["policy"])
        policy = GaussianMLPPolicy(loaded.spec, settings)
    return TrainedPolicy(policy, loaded.arrays["policy"], loaded.record, seed)
