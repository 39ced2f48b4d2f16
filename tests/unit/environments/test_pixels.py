"""Our task that is seen as an image."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from meta_mb_envs.pixels import PixelPoint


def test_the_pixel_task_shows_both_discs_and_its_script_reaches_the_goal():
    check_env(env := PixelPoint(), skip_render_check=True)
    obs, _ = env.reset(seed=0)
    for channel, place in enumerate((env.position, env.goal)):
        row, column = np.argwhere(obs[..., channel] > 127).mean(axis=0)
        assert np.array([column, row]) / 63 * 2.4 - 1.2 == pytest.approx(place, abs=0.03)
    assert [env.step(env.best_action())[1] for _ in range(10)][-1] == pytest.approx(1)
    assert not PixelPoint(blank=True).reset()[0].any()
