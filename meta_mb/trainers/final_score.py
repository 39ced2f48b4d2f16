"""The end of a run: scoring its final policy."""

from collections.abc import Callable

import numpy as np

from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.runs.outcome import Outcome
from meta_mb.trainers.metrics import Counters


def score_once(
    folder: RunFolder,
    logger: TabularLogger,
    counters: Counters,
    episodes: int,
    play: Callable[[], np.ndarray],
) -> None:
    """Write `final.json`, unless that is done: scoring again would move a robot for nothing.

    Args:
        play: Gives the `episodes` returns, as `[adaptation step, episode]`.
    """
    outcome = folder.readable_outcome()
    if outcome and len(outcome.returns) >= episodes:
        if outcome.returns:
            logger.say(f"Final return: {outcome.score:.1f}, as in {folder.outcome}")
        return
    scored = []
    if episodes:
        logger.say(f"Final return: {_described(returns := play())}")
        logger.note(f"Its returns: {(scored := returns[-1].ravel().tolist())}")
    Outcome(counters.n_timesteps, counters.time, scored).write(folder.path)


def _described(returns: np.ndarray) -> str:
    first, last = returns[0], returns[-1]
    if len(returns) == 1:
        return (
            f"{last.mean():.1f} "
            f"(mean of {len(last)} deterministic episodes, standard deviation {last.std():.1f})"
        )
    return (
        f"{last.mean():.1f} after adapting, {first.mean():.1f} before "
        f"(means of a deterministic episode on each of {len(last)} new tasks)"
    )
