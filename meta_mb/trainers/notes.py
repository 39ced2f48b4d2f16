"""What a run tells the user as it begins, of its episodes and of its warm-up."""

from meta_mb.core import EnvSpec
from meta_mb.core.settings import (
    LatentRunSettings,
    ReplayRunSettings,
    RunSettings,
    SegmentRunSettings,
)
from meta_mb.core.settings.step_limits import has_time_limit, is_ordinary


def episode_notes(settings: RunSettings, spec: EnvSpec) -> list[str]:
    """Nothing, where all episodes are run whole."""
    notes, steps = [], settings.step_limits.rollout
    if not has_time_limit(spec):
        notes.append("The environment has no time limit, so an episode lasts until it ends it")
    elif not is_ordinary(spec):
        notes.append(f"An episode lasts up to {spec.horizon} steps")
    if steps and settings.fresh_episodes():
        notes.append(
            f"This method compares episodes from their start, so training cuts them after {steps} "
            "steps (--step-limits.rollout), and AverageReturn counts no later reward"
        )
    elif steps:
        segment = settings.sampling.segment if isinstance(settings, SegmentRunSettings) else None
        notes.append(
            f"Training learns from up to {segment or steps} steps of an episode at a time, and "
            "goes on with it; AverageReturn appears when one ends"
        )
    return notes


def warm_up_notes(settings: RunSettings) -> list[str]:
    if not isinstance(settings, ReplayRunSettings | LatentRunSettings) or settings.starts_informed:
        return []
    if not (steps := settings.replay.warm_up):
        return []
    notes = [f"The first {steps} real steps explore at random, with no update (--replay.warm-up)"]
    if settings.total_steps < steps:
        notes.append("The run ends before that, so its policy stays untrained; raise --total-steps")
    return notes
