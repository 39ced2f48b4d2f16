"""XQC's critics: the projection, batch normalisation, and the values that they learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import GaussianMLPPolicy, Networks, UserError
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.methods.sac.xqc import XQC, projected
from support import make_spec

ATOMS = np.float32([-2, 0, 2, 4])
SMALL = {"hidden_sizes": [16]}


def built(**algo):
    settings = SACRunSettings().merged({"policy": SMALL, "algo": SMALL | algo})
    return XQC(GaussianMLPPolicy(make_spec(1, 1), settings.policy), settings.algo)


def test_the_projection_worked_out_by_hand():
    probabilities = np.float32([[0.1, 0.2, 0.3, 0.4], [1, 0, 0, 0]])
    values = np.float32([[-9, 0, 0.5, 9], [3, 0, 0, 0]])
    wanted = [[0.1, 0.2 + 0.225, 0.075, 0.4], [0, 0, 0.5, 0.5]]
    np.testing.assert_allclose(projected(probabilities, values, ATOMS), wanted, atol=1e-6)


@given(st.lists(st.floats(-2, 4), min_size=4, max_size=4))
def test_the_projection_keeps_the_mean(values):
    probabilities, values = np.float32([[0.1, 0.2, 0.3, 0.4]]), np.float32([values])
    mean = projected(probabilities, values, ATOMS).numpy() @ ATOMS
    assert mean == pytest.approx(np.sum(probabilities * values), abs=1e-5)


def test_a_batchs_own_statistics_give_its_outputs_again_row_by_row(rng):
    algo = built()
    params, (obs, actions) = algo.first_params(rng), rng.normal(3, 2, (2, 9, 1))
    logits, statistics = algo.critics.logits(params, obs, actions, np, is_training=True)
    np.testing.assert_allclose(statistics["critic_variance0"][0, 1], actions.var())
    alone = algo.critics.logits(params | statistics, obs[:1], actions[:1], np, is_training=False)
    np.testing.assert_allclose(alone[0], logits[:, :1])


def test_the_critics_learn_a_two_step_tasks_values_and_the_actor_its_best_action(rng):
    """State 0 pays 1 and leads to state 1, which pays 2 − (a − 0.4)² and terminates."""
    algo = built(discount=0.5, learning_rate=0.01, target_rate=0.1, temperature=0.01)
    obs, actions = np.float32(
        [rng.integers(2, size=(200, 64, 1)), rng.uniform(-1, 1, (200, 64, 1))]
    )
    is_last = obs[..., 0]
    batch = {"observations": obs, "next_observations": 1 - obs, "actions": actions}
    batch |= {"rewards": 2 * (1 + is_last * (1 - (actions[..., 0] - 0.4) ** 2))}
    batch |= {"discounts": 0.5 - is_last / 2, "weights": 1 + 0 * is_last}
    params = algo.first_params(rng)
    state = algo.init(params)
    for _ in range(5):
        params, state, *_ = algo.update(params, state, batch | {"reward_scale": np.float32(2)}, rng)
    values = algo.critics(params, np.float32([[0], [1], [1]]), np.float32([[0], [0.4], [-0.6]]))
    np.testing.assert_allclose(values, [[2, 2, 1]] * 2, atol=0.2)
    assert algo.policy.act(params, np.float32([[1]]), 0)[0][0, 0] == pytest.approx(0.4, abs=0.15)
    np.testing.assert_allclose(np.linalg.norm(params["critic_w1"], axis=1), 1, rtol=1e-5)


def test_what_the_critics_cannot_use_is_refused():
    with pytest.raises(UserError, match="reward_scaling"):
        SACRunSettings().merged({"algo": {"critic": "xqc"}, "sampling": {"reward_scaling": False}})
    with pytest.raises(UserError, match="no value network"):
        XQC(built().policy, networks=Networks(value=print))
