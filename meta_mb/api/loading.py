"""Loading a trained policy. Unless it plans, this needs NumPy alone."""

from typing import Any

from meta_mb.core import UserError
from meta_mb.core.settings import (
    CurriculumSettings,
    DreamerNetworkSettings,
    EfficientZeroSettings,
    PolicySettings,
)
from meta_mb.core.spec import TransitionFunction, passed_rules
from meta_mb.policies import AdvisedPolicy, DreamerPolicy, Policy, build_policy
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.files import PathLike
from meta_mb.runs.snapshots import read_snapshot


def load_policy(
    snapshot: PathLike,
    *,
    policy: Policy | None = None,
    processor: Any = None,
    adaptation: Any = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    seed: int | None = None,
) -> TrainedPolicy:
    """Load the policy of a snapshot file, or of a run folder's newest snapshot.

    Args:
        policy: The policy object, if the run was built with one of your own.
        processor, adaptation: Likewise. Only adapting needs them.
        reward, terminated: The functions that a planner was trained with, if it cannot find them.
        seed: Of the exploration noise.
    """
    loaded = read_snapshot(snapshot, only="policy/")
    if policy is None:
        if own := loaded.record.components.get("policy"):
            raise UserError(
                f"the snapshot holds the weights of a {own}, whose code is not stored. "
                "Pass one from Python: load_policy(snapshot, policy=...)"
            )
        # The settings tell the kind of policy, so that a user's own method loads without its code.
        if "planner" in (stored := loaded.record.settings):
            from meta_mb.api.stored_model import StoredPlanner  # this loads Gymnasium

            policy = StoredPlanner(loaded, passed_rules(reward, terminated))
        elif "advice" in stored:
            settings = CurriculumSettings().merged(stored)
            policy = AdvisedPolicy(loaded.spec, settings.policy, settings.encoder)
        elif "search" in stored:
            from meta_mb.planners import EfficientZeroPolicy  # this loads TensorFlow

            zero = EfficientZeroSettings().merged(stored)
            policy = EfficientZeroPolicy(loaded.spec, zero.policy, zero.search, zero.algo.discount)
        elif "memory_size" in stored["policy"]:
            policy = DreamerPolicy(loaded.spec, DreamerNetworkSettings().merged(stored["policy"]))
        else:
            policy = build_policy(loaded.spec, PolicySettings().merged(stored["policy"]))
    return TrainedPolicy(policy, loaded, {"processor": processor, "adaptation": adaptation}, seed)
