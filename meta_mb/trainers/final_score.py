"""The end of a run: scoring its final policy."""

from collections.abc import Callable

import numpy as np

from meta_mb.core import Metrics
from meta_mb.core.settings import RunSettings
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.runs.outcome import Outcome
from meta_mb.stages.evaluators import Scores
from meta_mb.trainers.metrics import Counters


def score_once(
    folder: RunFolder,
    logger: TabularLogger,
    counters: Counters,
    settings: RunSettings,
    play: Callable[[], Scores],
) -> None:
    """Write `final.json`, unless that is done: scoring again would move a robot for nothing."""
    outcome, episodes = folder.readable_outcome(), settings.final_episodes
    least = min(1, episodes) if settings.step_limits.final_total else episodes
    if outcome and len(outcome.returns) >= least:
        if outcome.returns:
            cut = _cut_note(outcome.cut_at)
            logger.say(f"Final return: {outcome.score:.1f}, as in {folder.outcome}{cut}")
        return
    scored, cut_at = [], None
    if episodes:
        scores = play()
        returns, cut_at = scores.returns.reshape(len(scores.returns), -1), scores.cut_at
        logger.say(f"Final return: {_described(returns)}{_cut_note(cut_at)}")
        logger.note(f"Its returns: {(scored := returns[-1].tolist())}")
    stopped = counters.n_timesteps < settings.total_steps or None
    Outcome(counters.n_timesteps, counters.time, scored, cut_at, stopped).write(folder.path)


def estimate_once(
    folder: RunFolder, logger: TabularLogger, counters: Counters, metrics: Metrics
) -> None:
    """Without an environment there is no score, and `final.json` keeps the estimate apart."""
    if (estimate := metrics.get("EstimatedReturn")) is not None:
        logger.say(
            f"Estimated return: {estimate:.6g}, beside {metrics['DataReturn']:.6g} in the data. "
            "This estimate comes from the learned model, and may well be too high; "
            "`meta-mb eval RUN --env ID` measures the real one"
        )
    Outcome(counters.n_timesteps, counters.time, [], estimate=estimate).write(folder.path)


def _cut_note(cut_at: int | None) -> str:
    cure = "`meta-mb eval RUN --horizon N` runs them for up to N"
    return f". Episodes were cut after {cut_at} steps; {cure}" if cut_at else ""


def _described(returns: np.ndarray) -> str:
    first, last = returns[0], returns[-1]
    if returns.size == 1:
        return f"{last.mean():.1f} (one deterministic episode)"
    if len(returns) == 1:
        return (
            f"{last.mean():.1f} "
            f"(mean of {len(last)} deterministic episodes, standard deviation {last.std():.1f})"
        )
    return (
        f"{last.mean():.1f} after adapting, {first.mean():.1f} before "
        f"(means of a deterministic episode on each of {len(last)} new tasks)"
    )
