"""Long episodes reach a learner in pieces, while the environment sees them whole."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

from meta_mb.core import stopping
from meta_mb.core.settings import EpisodicSettings, PolicySettings, SegmentSettings
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import Shortened
from meta_mb.environments.trials import Trials, split_trials
from meta_mb.policies.recurrent import build_policy
from meta_mb.samplers.sampler import Sampler
from meta_mb.samplers.streams import build_stream
from meta_mb.stages.channels import EPISODES
from meta_mb.stages.collect import EpisodeCollectStage


class Clock(gym.Env):
    """Shows the time and a random constant, pays 2 a step, and has no time limit."""

    observation_space = Box(0, np.inf, (2,), np.float32)
    action_space = Box(-1, 1, (1,), np.float32)

    def __init__(self, ends=25, terminates=False):
        self.ends, self.terminates = ends, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.array([0, self.np_random.random()], np.float32)
        return self.obs, {}

    def step(self, action):
        self.obs[0] += 1
        over = self.obs[0] == self.ends
        return self.obs, 2.0, over and self.terminates, over and not self.terminates, {}


def collector(rollout, copies=None, **kwargs):
    env = Environment(Clock, kwargs, max_instances=copies)
    changes = {"collect": {"episodes": 2, "random_rounds": 9}, "env_instances": copies}
    settings = EpisodicSettings().merged(changes | {"step_limits": {"rollout": rollout}})
    return EpisodeCollectStage(Sampler(env, build_policy(env.spec, PolicySettings())), settings)


@pytest.mark.parametrize("copies", [None, 1])
def test_an_episode_goes_on_from_round_to_round_and_is_logged_whole(copies):
    stage = collector(10, copies)
    reports = [stage.step({}) for _ in range(4)]
    batches = [x.real[0] for x in reports]
    times = [x.observations[0, 0, x.valid[0, 0], 0] for x in batches]
    assert np.concatenate(times).tolist() == [*range(25), *range(10)]
    assert [x.episode_count() for x in batches] == [copies or 2] * 4
    assert [set(x.samples["AverageReturn"]) for x in reports] == [set(), set(), {50}, set()]
    assert set(reports[2].samples["EpisodeLength"]) == {25}


def test_a_restored_collector_goes_on_within_the_episode():
    first, second = collector(10), collector(10)
    first.step({})
    second.restore(first.state())
    for _ in range(3):
        ours, theirs = first.step({}), second.step({})
        assert np.array_equal(ours.real[0].observations, theirs.real[0].observations)
        assert np.array_equal(ours.samples["AverageReturn"], theirs.samples["AverageReturn"])


@pytest.mark.parametrize(
    ("ends", "terminates", "steps"), [(25, False, 25), (25, True, 32), (None, False, 50)]
)
def test_imagined_episodes_are_about_as_long_as_real_ones(ends, terminates, steps):
    report = collector(50, ends=ends, terminates=terminates).step({})
    assert report.messages[EPISODES]["extras"]["time_limit"] == steps


def test_each_episode_of_a_trial_is_cut(rng):
    trials = Trials(Shortened(Environment(Clock), 4), 3)
    batch = Sampler(trials, build_policy(trials.spec, PolicySettings())).sample_random(2, rng)
    assert (split_trials(batch, 3)[2] == 4).all()


def test_an_overdue_stop_ends_a_segment_and_keeps_its_steps(rng):
    class AfterThreeSteps:
        @property
        def is_overdue(self):
            return env.first.unwrapped.obs[0] >= 2

    env = Environment(Clock, horizon=10**12)
    stream = build_stream(env, build_policy(env.spec, PolicySettings()), SegmentSettings(2, 9))
    with stopping.obeying(AfterThreeSteps()):
        batch, returns, _ = stream.sample(None, rng)
    assert (batch.valid.sum(axis=-1) == 3).all()
    assert batch.truncated[..., 2].all()
    assert not returns.size
