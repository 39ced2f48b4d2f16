"""When a curriculum moves on."""

import numpy as np

from meta_mb.core import Trajectories
from meta_mb.core.settings import LevelSettings
from meta_mb.methods.curriculum.level_scheduler import LevelScheduler


def episodes(levels, successes, agreements):
    """Episodes of one step."""
    extras = {"info.level": levels, "info.is_success": successes, "info.agreement": agreements}
    valid = np.ones(len(levels), bool)
    return Trajectories(*[valid] * 7, {name: np.array(x, float) for name, x in extras.items()})


def test_a_level_is_passed_only_on_enough_of_its_own_episodes_and_both_thresholds():
    scheduler = LevelScheduler(3, LevelSettings(success=0.75, agreement=0.5, episodes=4))
    scheduler.advance()
    verdicts = []
    for batch in (
        ([1, 1, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1]),  # too few
        ([1, 1], [0, 0], [1, 1]),  # half succeed
        ([1] * 4, [1] * 4, [1, 0, 0, 0]),  # a quarter agree
        ([1, 1, 1, 1, 0], [1, 1, 1, 0, 0], [1, 1, 0, 0, 0]),
    ):
        row = scheduler.add(episodes(*batch))
        verdicts.append(scheduler.judge())
    assert verdicts == [False, False, False, True]
    assert row == {"Level": 2, "LevelIterations": 4, "Success": 0.75, "Agreement": 0.5}
