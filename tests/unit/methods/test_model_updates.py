"""What SVG, MBPO and model-based ARS make of a model."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import SAC, SVG, DynamicsEnsemble, GaussianMLPPolicy, ModelSampler, Trajectories
from meta_mb.algos import Update
from meta_mb.core.arrays import take
from meta_mb.core.settings import ModelSettings, PolicySettings
from meta_mb.methods.mb_ars.trainer import penalized_returns
from meta_mb.methods.mbpo.config import MBPOSettings
from meta_mb.methods.mbpo.trainer import BranchStage
from meta_mb.methods.svg.config import SVGRunSettings
from meta_mb.methods.svg.trainer import ValueGradientStage
from meta_mb.stages.channels import EPISODES, MODEL
from support import dot, log_likelihood, make_spec, random_batch, slope
from toy_models import Strides

SPEC = make_spec(
    2, 1, reward=lambda obs, action, next_obs, xp: next_obs[..., 0] - action[..., 0] ** 2
)
POLICY = GaussianMLPPolicy(SPEC, PolicySettings(hidden_sizes=(4,), squash=True, output_scale=1))
UNSCALED = {"reward_scale": np.float32(1)}


class Spy(SAC):
    """Keeps what it is given."""

    def update(self, params, state, batch, rng):
        self.batch = batch
        return Update(params, state, {})


def test_svg_replays_the_real_step_and_its_gradient_matches_finite_differences(rng):
    model = DynamicsEnsemble(SPEC, ModelSettings(members=1, hidden_sizes=(8,), state_margin=9))
    svg = SVG(POLICY, model)
    params = svg.first_params(rng) | UNSCALED
    obs, next_obs = rng.standard_normal((2, 50, 2), np.float32)
    action, extras = POLICY.act(params, obs, rng.standard_normal((50, 1), np.float32))
    data = {"observations": obs, "actions": action, "next_observations": next_obs}
    member = take(model.with_statistics(model.init(rng), data | {"terminated": np.zeros(50)}), 0)
    batch = data | {"samples": extras["sample"], "discounts": np.full(50, 0.9, np.float32)}
    weights = {name: tf.constant(x) for name, x in POLICY.trainable(params).items()}
    with tf.GradientTape() as tape:
        tape.watch(weights)
        values, _ = svg.one_step_values(params | weights, member, batch)

    def worth(action, next_obs):
        hidden = next_obs
        for layer in range(2):
            hidden = hidden @ params[f"value_w{layer}"]
            hidden = hidden / (1 + np.exp(-hidden))
        return SPEC.reward(obs, action, next_obs, np) + 0.9 * (hidden @ params["value_w2"])[:, 0]

    np.testing.assert_allclose(values, worth(action, next_obs), atol=1e-4)
    noise = (extras["sample"] - extras["mean"]) / np.exp(extras["log_std"])
    model_noise = model.noise_of(member, obs, action, next_obs)

    def with_fixed_noise(params):
        action = np.float32(POLICY.act(params, obs, noise)[0])
        return worth(action, model.step(member, obs, action, model_noise)[0].numpy()).sum()

    direction = {name: rng.standard_normal(x.shape) for name, x in weights.items()}
    wanted = slope(with_fixed_noise, params, direction, 1e-3)
    assert dot(tape.gradient(values, weights), direction) == pytest.approx(wanted, rel=0.02)


def test_svg_leaves_out_a_step_whose_reward_is_nan(rng):
    def root(obs, action, next_obs, xp):
        return xp.sqrt(obs[..., 0] * (1 + xp.square(action[..., 0])))

    model = DynamicsEnsemble(make_spec(2, 1, reward=root), ModelSettings(members=1))
    svg, obs = SVG(POLICY, model), np.float32([[1, 0], [-1, 0]])
    params = tf.nest.map_structure(tf.constant, svg.first_params(rng) | UNSCALED)
    batch = {"observations": obs, "next_observations": obs, "samples": obs[:, :1], "discounts": 0.0}
    with tf.GradientTape() as tape:
        tape.watch(params)
        values, sound = svg.one_step_values(params, take(model.init(rng), 0), batch)
    assert sound.numpy().tolist() == [True, False]
    assert tape.gradient(values, params["b1"]) > 0


def test_svgs_importance_weights_compare_the_policy_with_what_acted(rng):
    settings = SVGRunSettings().merged(
        {"replay": {"warm_up": 0}, "policy": {"observation_scaling": "none"}}
    )
    svg, params = SVG(POLICY, DynamicsEnsemble(SPEC)), POLICY.init(rng)
    batch = random_batch(POLICY, params, rng, tasks=1, rows=40)
    moved = params | {"b1": params["b1"] + 0.6}
    ratios = np.exp(log_likelihood(POLICY, moved, batch) - log_likelihood(POLICY, params, batch))
    rows = ValueGradientStage(svg, settings)._transitions(batch)
    rows = {name: np.float32(x) for name, x in rows.items()}
    np.testing.assert_allclose(
        svg.importance_weights(moved, rows), np.minimum(ratios[batch.valid], 5), rtol=1e-4
    )
    # Under uniform actions on [−1, 1], a sample of 0 has the density ½.
    still = batch._replace(actions=0 * batch.actions, extras={})
    np.testing.assert_allclose(
        ValueGradientStage(svg, settings)._transitions(still)["log_likelihoods"], np.log(0.5)
    )


def test_mbpo_branches_on_its_schedule_stops_at_endings_and_mixes_in_real_steps(rng):
    branching = {
        "rollouts": 50,
        "length": 1,
        "final_length": 9,
        "ramp_steps": 40,
        "real_share": 0.25,
    }
    replay = {"warm_up": 9, "updates_per_step": 1, "minibatch_size": 400}
    changes = {"branching": branching, "replay": replay, "sampling": {"segment": 1}}
    settings, spy, model = MBPOSettings().merged(changes), Spy(POLICY), Strides()
    stage = BranchStage(ModelSampler(model, POLICY, 1, "per_step"), spy, settings)
    obs, ends = np.ones((1, 1, 10, 2), np.float32), np.zeros((1, 1, 10), bool)
    real = Trajectories(obs, obs[..., :1], -obs[..., 0], obs, ends, ends, ~ends, {})
    assert stage.step({EPISODES: [real.to_tree()], MODEL: None}).metrics["PolicyUpdates"] == 0
    report = stage.step({EPISODES: [], MODEL: {"stride": np.float32([[3], [3]])}})
    assert report.metrics["RolloutLength"] == 3  # a quarter of the way from 1 to 9
    assert report.metrics["ImaginedSteps"] == 2 * 50  # from 1 to 4, and to the end at 7
    seen = np.stack([spy.batch[name][0] for name in ("rewards", "discounts")], 1)
    np.testing.assert_allclose(np.unique(seen, axis=0), [[-1, 0.99], [4, 0.99], [7, 0]])
    assert np.mean(seen[:, 0] == -1) == 0.25


def test_disagreement_and_cut_rollouts_are_penalised_as_worked_out_by_hand():
    rewards = np.float32([[[1, 2], [3, 2]], [[-5, 0], [-5, -7]]])
    valid = np.array([[[1, 1], [1, 1]], [[1, 0], [1, 1]]], bool)
    batch = Trajectories(None, None, rewards, None, valid & False, None, valid, {})
    assert penalized_returns(batch, 2, 0).tolist() == [4, -12]
    assert penalized_returns(batch, 2, 0.5).tolist() == [3.5, -12]
