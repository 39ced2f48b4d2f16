"""Holding the replay ratio (updates for each real step) within a range."""

from meta_mb.core.settings import WorkerSettings
from meta_mb.workers.stage import Demand


def demand(done: int, due: float, unit: int, slack: float, settings: WorkerSettings) -> Demand:
    """Whether an asynchronous learner should go on.

    Args:
        done: Updates so far.
        due: Those that an inline run would make on the data so far.
        unit: Updates in one step.
        slack: How many may be owed before the data workers wait, so that both can work at once.
    """
    if done + unit > settings.most_learning * due:
        return "idle"
    return "behind" if done < settings.least_learning * due - slack else "ready"
