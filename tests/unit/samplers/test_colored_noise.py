import numpy as np
import pytest

from meta_mb.samplers.colored_noise import Color, colored_actor, colored_noise
from support import make_spec


@pytest.mark.parametrize("exponent", [0, 1, 2])
def test_the_noise_is_standard_and_its_power_falls_as_the_exponent_says(exponent, rng):
    noise = colored_noise((100, 2000), exponent, rng)
    assert noise.std(axis=1) == pytest.approx(1, abs=0.08)
    power = np.mean(np.abs(np.fft.rfft(noise, axis=0)) ** 2, axis=1)
    slope, _ = np.polyfit(np.log(np.arange(1, 51)), np.log(power[1:]), 1)
    assert slope == pytest.approx(-exponent, abs=0.03)


def test_colored_actions_are_uniform_and_correlated_in_time(rng):
    spec = make_spec(1, 2)
    act = colored_actor(spec, 100, 500, Color(1, white_steps=30), rng)
    actions = np.array([spec.encode(act(None, None, None)[0]) for _ in range(100)])
    assert actions.shape == (100, 500, 2)
    assert np.quantile(actions, [0, 0.1, 0.5, 0.9, 1]) == pytest.approx(
        [-1, -0.8, 0, 0.8, 1], abs=0.04
    )
    correlations = np.mean(actions[1:] * actions[:-1], axis=(1, 2)) / actions.var()
    assert abs(correlations[:30]).max() < 0.15 < 0.5 < correlations[30:].min()
