"""How much of an episode is run at once, where episodes are very long or may never end."""

from dataclasses import dataclass

from meta_mb.core.settings.schema import Section, setting
from meta_mb.core.spec import EnvSpec

NO_LIMIT = 10**15
"""The `horizon` of an environment that has no time limit."""

ORDINARY_STEPS = 2000  # episodes with a time limit of up to this are always run whole
ENDLESS_STEPS = 1_000_000  # a time limit beyond this is not meant to be reached
SEGMENT_STEPS = 200
EVALUATION_STEPS = 1000
_SCORED_STEPS, _SLOWLY_SCORED_STEPS, _ALL_SCORED_STEPS = 100_000, 5000, 40_000


@dataclass(frozen=True)
class StepLimits(Section):
    """Limits on episodes. A run sets them if its time limit is over 2000 steps, or it has none."""

    rollout: int | None = setting(
        None, "most steps of an episode in one batch of training; none: all", least=1
    )
    evaluation: int | None = setting(
        None, "steps after which an episode of EvalReturn is cut; none: never", least=1
    )
    final: int | None = setting(
        None, "steps after which an episode of the final score is cut; none: never", least=1
    )
    final_total: int | None = setting(
        None, "the final score takes only as many episodes as fit in these steps", least=1
    )


def has_time_limit(spec: EnvSpec) -> bool:
    return spec.horizon < NO_LIMIT


def is_ordinary(spec: EnvSpec) -> bool:
    """Whether all episodes are known to be short enough to run whole."""
    return spec.horizon <= ORDINARY_STEPS


def score_limits(spec: EnvSpec, is_slow: bool) -> tuple[int | None, int | None]:
    """The defaults of `final` and `final_total`. A policy `is_slow` if it plans or adapts."""
    if is_ordinary(spec):
        return None, None
    most = _SLOWLY_SCORED_STEPS if is_slow else _SCORED_STEPS
    total = min(most, _ALL_SCORED_STEPS)
    if spec.horizon <= most:
        return None, total
    # Without a limit, an episode may yet end. With one that is out of reach, less will do.
    return (most // 5, most // 5) if has_time_limit(spec) else (most, total)
