"""A large offset is taken off the rewards, as long as that changes no policy's rank."""

import numpy as np
import pytest

from meta_mb.algos.sac import SAC
from meta_mb.buffers.replay import centered_rewards, n_step_transitions
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.policies.feedforward import GaussianMLPPolicy
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.stages.reward_normalizer import RewardNormalizer
from meta_mb.stages.train_state import TrainState
from support import make_spec, random_batch

POLICY = GaussianMLPPolicy(make_spec(), SACRunSettings().policy)


@pytest.fixture
def ending(rng):
    return random_batch(POLICY, POLICY.init(rng), rng, tasks=1, rows=20)


@pytest.fixture
def endless(ending):
    ends = ending.terminated | ending.truncated
    return ending._replace(terminated=np.zeros_like(ends), truncated=ends)


def raised(batch, offset):
    return batch._replace(rewards=batch.rewards + np.float32(offset))


@pytest.mark.parametrize(("offset", "taken"), [(5000, True), (-50, True), (3, False)])
def test_only_a_large_offset_is_taken_off_and_only_until_a_termination(
    offset, taken, endless, ending, rng
):
    state = TrainState(SAC(POLICY), "none", rng, rewards=RewardNormalizer(None))
    raw = raised(endless, offset).rewards[endless.valid]
    seen = state.observe_rewards(raised(endless, offset)).rewards[endless.valid]
    assert seen == pytest.approx(raw - taken * raw.mean(), abs=1e-3)
    assert state.reward_scale == pytest.approx(np.sqrt(np.mean(seen**2)))
    assert state.observe_rewards(raised(ending, offset)).rewards[ending.valid] == pytest.approx(raw)
    assert state.reward_scale == pytest.approx(np.sqrt(np.mean(raw**2)))
    state.observe_rewards(raised(endless, offset))
    assert state.reward_offset == 0


def test_each_step_of_an_n_step_transition_loses_the_offset(endless):
    plain, high = (n_step_transitions(raised(endless, x), 3, 0.9) for x in (0, 50))
    assert centered_rewards(high, 50, 0.9, 3) == pytest.approx(plain["rewards"], abs=1e-4)


def test_a_linear_baseline_gives_the_same_advantages_under_any_large_offset(endless, ending):
    processor = SampleProcessor()

    def advantages(batch, offset):
        return np.asarray(processor.process(raised(batch, offset)).extras["advantages"])

    assert advantages(endless, 5000) == pytest.approx(advantages(endless, -50), abs=0.01)
    assert advantages(ending, 5000) != pytest.approx(advantages(ending, -50), abs=0.5)
