"""The inner step and the meta-gradients, against finite differences and a closed form."""

import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import (
    EMAML,
    PPO,
    TRPOMAML,
    VPG,
    VPGMAML,
    Adaptation,
    CategoricalMLPPolicy,
    GaussianMLPPolicy,
    ProMP,
    Trajectories,
)
from meta_mb.core.arrays import to_numpy
from meta_mb.core.settings import AdaptationSettings, PolicySettings
from meta_mb.methods.maml.config import ProMPSettings
from support import dot, log_likelihood, make_spec, one_task, random_batch, slope

POLICY = GaussianMLPPolicy(make_spec(), PolicySettings(hidden_sizes=(4,), output_scale=1))


def setting_up(kind, rng, algo_settings=None, tasks=1, dtype=np.float64, **inner):
    """An algorithm, its parameters, a direction to move them in, and a batch for each round."""
    adaptation = Adaptation(POLICY, AdaptationSettings(**{"step_size": 0.05} | inner))
    algo = kind(adaptation, algo_settings)
    params = {name: dtype(x) for name, x in algo.first_params(rng).items()}
    direction = {name: rng.standard_normal(x.shape) for name, x in algo.trainable(params).items()}
    rounds = range(adaptation.settings.steps + 1)
    return (
        algo,
        params,
        direction,
        [random_batch(POLICY, params, rng, tasks, dtype=dtype) for _ in rounds],
    )


def tensors(params):
    return tf.nest.map_structure(tf.constant, params)


def eager_gradient(algo, batch, params):
    """As `algo.gradient` for one task, without the time that compiling takes."""
    params = tensors(params)
    with tf.GradientTape() as tape:
        tape.watch(weights := algo.trainable(params))
        loss, _ = algo.objective(one_task(batch), params)
    return to_numpy(tape.gradient(loss, weights))


def eager_slope(algo, batch, params, direction):
    return slope(lambda p: float(algo.objective(one_task(batch), tensors(p))[0]), params, direction)


@pytest.mark.parametrize("estimator", ["likelihood", "lvc", "dice"])
def test_every_estimator_steps_along_the_policy_gradient(estimator, rng):
    algo, params, direction, [batch, _] = setting_up(VPGMAML, rng, estimator=estimator)
    adapted = to_numpy(algo.adaptation.step(tensors(params), one_task(batch))[0])

    def gain(params):
        return np.mean(
            (log_likelihood(POLICY, params, batch) * batch.extras["advantages"])[batch.valid]
        )

    change = {name: adapted[name] - params[name] for name in direction}
    assert dot(change, direction) == pytest.approx(0.05 * slope(gain, params, direction))


@pytest.mark.parametrize("steps", [1, 2])
def test_the_compiled_meta_gradient_is_of_second_order(steps, rng):
    algo, params, direction, data = setting_up(TRPOMAML, rng, steps=steps)
    ours = dot(algo.gradient(data, params)[0], direction)
    assert ours == pytest.approx(eager_slope(algo, data, params, direction), rel=1e-6)
    adapted, _ = algo.adaptation.adapt(tensors(params), one_task(data[:-1]))
    first_order = dot(eager_gradient(VPG(POLICY), data[-1], adapted), direction)
    assert ours != pytest.approx(first_order, rel=0.02)
    plain = TRPOMAML(
        Adaptation(POLICY, dataclasses.replace(algo.adaptation.settings, first_order=True))
    )
    assert dot(eager_gradient(plain, data, params), direction) == pytest.approx(first_order)


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("learn_step_sizes", [False, True])
def test_each_meta_gradient_matches_finite_differences_and_no_other(steps, learn_step_sizes):
    found = []
    for kind, estimator in [
        (VPGMAML, "likelihood"),
        (VPGMAML, "lvc"),
        (VPGMAML, "dice"),
        (ProMP, "lvc"),
        (EMAML, "likelihood"),
    ]:
        inner = {"steps": steps, "estimator": estimator, "learn_step_sizes": learn_step_sizes}
        settings = ProMPSettings(inner_kl_weight=1) if kind is ProMP else None
        algo, params, direction, data = setting_up(
            kind, np.random.default_rng(0), settings, 2, **inner
        )
        data = EMAML.credited(data)
        params["b1"] += 0.05  # away from the policy that drew the data, as in ProMP's later steps
        found.append(dot(eager_gradient(algo, data, params), direction))
        assert found[-1] == pytest.approx(eager_slope(algo, data, params, direction), rel=1e-5)
    assert min(abs(a - b) for a, b in itertools.combinations(found, 2)) > 1e-3


@pytest.mark.parametrize(
    ("estimator", "curvature"), [("dice", 1 / 8), ("lvc", 0), ("likelihood", -1 / 8)]
)
def test_only_dice_has_the_true_curvature_of_a_two_step_game(estimator, curvature):
    # Two picks of heads, each with chance p = σ(θ), pay 1. So J = p², and at θ = 0, J′ = ¼ and
    # J″ = ⅛. Only that episode counts, with weight ¼, and there ℓ′ = ½ and ℓ″ = −¼ at both steps:
    # likelihood ¼·2·(−¼) = −⅛; lvc adds ¼·2·¼; and dice adds ¼·2·¼ again for the cross terms.
    spec = dataclasses.replace(make_spec(1, 1), action_low=np.zeros(1), discrete=True)
    policy = CategoricalMLPPolicy(spec, PolicySettings(hidden_sizes=(), output_scale=0))
    picks = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    extras = {
        "sample": np.eye(2)[picks],
        "logits": np.zeros((4, 2, 2)),
        "advantages": np.float64(picks.all(axis=1, keepdims=True).repeat(2, axis=1)),
    }
    batch = Trajectories(np.zeros((4, 2, 1)), *[None] * 5, np.ones((4, 2), bool), extras)
    params = tensors({k: np.float64(x) for k, x in policy.init(np.random.default_rng(0)).items()})
    adaptation = Adaptation(policy, AdaptationSettings(step_size=2, estimator=estimator))
    with tf.GradientTape() as tape:  # a step of 2 undoes the mean over the two steps
        tape.watch(params)
        theta = adaptation.step(params, batch)[0]["b0"][1]
    assert float(theta) == pytest.approx(1 / 4)
    assert float(tape.gradient(theta, params["b0"])[1]) == pytest.approx(1 + curvature)


def test_emaml_credits_exploration_with_the_standardised_outcome(rng):
    algo, params, direction, data = setting_up(EMAML, rng, tasks=2)
    data[-1].valid[:] = False
    data[-1].valid[:, 0, :2] = True
    data[-1].rewards[:, 0, :2] = [[4, 4], [-3, -1]]  # the mean is 1, and the variance 9.5
    data = EMAML.credited(data)
    gradients = [eager_gradient(each, data, params) for each in (algo, TRPOMAML(algo.adaptation))]
    likelihood = slope(
        lambda p: log_likelihood(POLICY, p, data[0])[0][data[0].valid[0]].mean(), params, direction
    )
    assert dot(gradients[1], direction) - dot(gradients[0], direction) == pytest.approx(
        3 / 9.5**0.5 * likelihood
    )


def test_promp_is_ppo_after_adapting_plus_the_inner_kl(rng):
    algo, params, _, data = setting_up(
        ProMP, rng, ProMPSettings(inner_kl_weight=3), estimator="lvc"
    )
    moved = tensors(params | {"b1": params["b1"] + 0.2})
    loss, values = algo.objective(one_task(data), moved)
    kl = 2 * 0.2**2 / (2 * np.exp(-0.9) ** 2)  # two Gaussians whose means moved by 0.2
    assert float(values["InnerKL"]) == pytest.approx(kl, rel=1e-5)
    adapted, _ = algo.adaptation.adapt(moved, one_task(data[:-1]))
    clipped, _ = PPO(POLICY, algo.settings).objective(one_task(data[-1]), adapted)
    assert float(loss) == pytest.approx(float(clipped) + 3 * kl, rel=1e-5)


def test_promps_weight_follows_its_target_and_step_sizes_learn(rng):
    settings = ProMPSettings(inner_kl_weight=0.5)
    algo, params, _, data = setting_up(
        ProMP, rng, settings, dtype=np.float32, learn_step_sizes=True
    )
    update = algo.update(params, algo.init(params), data, rng)
    assert update.params.keys() == params.keys()
    assert all((update.params[f"{name}_step"] != 0.05).all() for name in POLICY.trainable(params))
    kl = update.metrics["InnerKL"]
    for target, weight in [(None, 0.5), (kl * 1.4, 0.5), (kl * 1.6, 0.25), (kl / 1.6, 1)]:
        algo.settings = settings.merged({"inner_kl_target": target})
        assert algo.update(params, algo.init(params), data, rng).state["weight"] == weight


def test_trpo_learns_step_sizes_within_its_kl_limit(rng):
    algo, params, _, _ = setting_up(TRPOMAML, rng, dtype=np.float32, learn_step_sizes=True)
    data = algo.adaptation.run(
        params,
        1,
        lambda each, _: random_batch(POLICY, {k: x[0] for k, x in each.items()}, rng, 1, 40),
    ).batches
    update = algo.update(params, {}, data, rng)
    assert (update.params["w1_step"] != params["w1_step"]).all()
    assert 0.005 < update.metrics["KL"] <= algo.settings.max_kl
