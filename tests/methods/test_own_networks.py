"""Handing a method networks and an encoder of one's own."""

import dataclasses
import re
import shutil

import numpy as np
import pytest

import meta_mb
from meta_mb import MLP, Networks, UserError
from meta_mb.core import METHODS
from meta_mb.core.arrays import flatten
from meta_mb.runs import read_snapshot
from meta_mb.workers.inline import InlineExecutor
from support import ROOT, trial


@dataclasses.dataclass
class Sines:
    """sin(x·A)·B. It takes plain rows only, and its weights' names say which role it has."""

    role: str
    inputs: int
    outputs: int

    def init(self, rng):
        return {
            f"own_{self.role}_a": rng.normal(0, 0.5, (self.inputs, 7)),
            f"own_{self.role}_b": rng.normal(0, 0.1, (7, self.outputs)),
        }

    def apply(self, params, x, xp):
        a, b = params[f"own_{self.role}_a"], params[f"own_{self.role}_b"]
        assert (len(x.shape), len(a.shape)) == (2, 2)
        return xp.matmul(xp.sin(xp.matmul(x, a)), b)


def own(*roles):
    def factory(role):
        if role == "encoder":
            return lambda spec: Sines(role, spec.observation_size, 5)
        return lambda inputs, outputs: Sines(role, inputs, outputs)

    return Networks(**{role: factory(role) for role in roles})


def own_weights(arrays):
    return {name: x for name, x in flatten(arrays).items() if re.search("own_[a-z]+_", name)}


def roles_in(arrays):
    return {re.search(r"own_([a-z]+)_", name)[1] for name in own_weights(arrays)}


def documented_roles():
    """From the manual's table, in which an empty cell is a role that a method lacks."""
    text = (ROOT / "docs/networks.md").read_text().partition("\n| Methods |")[2]
    header, _, *rows = text.partition("\n\n")[0].splitlines()
    roles, found = re.findall(r"\w+", header), {}
    for methods, *cells in (row.split("|")[1:-1] for row in rows):
        has = {role for role, cell in zip(roles, cells, strict=True) if cell.strip()}
        found |= dict.fromkeys(re.findall(r"`([\w-]+)`", methods), has)
    return set(roles), found


ALL_ROLES, ROLES = documented_roles()


def first_weights(method, networks, **changes):
    """Those of all stages of a trainer that has not run."""
    settings = METHODS[method].settings().merged(trial(method)[0]).merged(changes)
    with meta_mb.Environment.of(settings.env, settings) as env:
        trainer = METHODS[method].trainer_class()(env, settings, networks=networks)
        return InlineExecutor(trainer.stages()).state()


@pytest.mark.parametrize("method", METHODS.own)
def test_a_method_has_the_documented_roles_and_no_others(method):
    unstacked = {"policy": {"stack": 1}} if method.endswith("zero") else {}
    assert roles_in(first_weights(method, own(*ROLES[method]), **unstacked)) == ROLES[method]
    for role in ALL_ROLES - ROLES[method]:
        with pytest.raises(UserError, match=f"has no {role} network"):
            first_weights(method, own(role))


def test_a_role_that_the_settings_leave_out_is_refused():
    with pytest.raises(UserError, match="with these settings, this method has no value network"):
        first_weights("ppo", own("value"), value={"kind": "linear"})


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda i, o: Sines("policy", i, o + 1), r"gave shape \(3, 2\) for 3 rows, not \(3, 1\)"),
        (lambda i, o: Sines("policy", i + 1, o), "take rows of 2 numbers"),
        (lambda i, o: object(), r"must have init\(rng\) and apply"),
    ],
)
def test_a_network_of_the_wrong_shape_is_refused(policy, message):
    with pytest.raises(UserError, match=message):
        first_weights("ppo", Networks(policy=policy))


# Each is two iterations long. MB-MPO has axes of tasks and members, and second derivatives.
SHORT = {
    "ppo": {"total_steps": 700},
    "sac": {"total_steps": 260},
    "mbmpo": {"total_steps": 200, "improve": {"tasks": 2, "rollouts": 4, "steps": 2, "rivals": 0}},
}
OBSERVATIONS = np.array([[1.0, 7.0], [1.5, 7.0], [-0.5, 7.0]], np.float32)


@pytest.mark.parametrize("method", SHORT)
def test_own_networks_train_resume_and_reload(method):
    networks, actions = own(*ROLES[method]), []
    settings = trial(method)[0] | SHORT[method] | {"evaluation": {"episodes": 0}}

    def act_and_stop(progress):
        actions.append(progress.policy.predict(OBSERVATIONS, deterministic=True)[0])
        progress.stop()

    run = meta_mb.train(method, networks=networks, callbacks=act_and_stop, quiet=True, **settings)
    shutil.copy(run / "snapshots/latest.npz", "first.npz")
    with pytest.raises(UserError, match="Pass it again from Python, as networks="):
        meta_mb.resume(run, quiet=True)
    meta_mb.resume(run, networks=networks, callbacks=act_and_stop, quiet=True)

    before, after = (own_weights(read_snapshot(x).arrays) for x in ("first.npz", run))
    assert roles_in(after) == ROLES[method]
    assert [x for x in before.keys() & after.keys() if np.array_equal(before[x], after[x])] == []

    for snapshot, expected in zip(("first.npz", run), actions, strict=True):
        policy = meta_mb.load_policy(snapshot, networks=networks)
        np.testing.assert_array_equal(policy.predict(OBSERVATIONS, deterministic=True)[0], expected)
    assert np.isfinite(meta_mb.evaluate(policy, 2)["mean_return"])
    for lacking in (Networks(), own("policy"), own("encoder")):
        with pytest.raises(UserError, match=r"load_policy\(snapshot, networks=Networks\("):
            meta_mb.load_policy(run, networks=lacking)


def test_a_policy_acts_by_its_own_encoder_and_network():
    with meta_mb.Environment("toy_envs:Slider-v0") as env:
        policy = meta_mb.GaussianMLPPolicy(env.spec, networks=own("policy", "encoder"))
    params = policy.init(np.random.default_rng(0))
    w = {name.rpartition("own_")[2]: x for name, x in params.items()}
    features = np.sin(OBSERVATIONS @ w["encoder_a"]) @ w["encoder_b"]
    expected = 3.5 + 1.5 * np.sin(features @ w["policy_a"]) @ w["policy_b"]  # its range is 2 to 5
    actions, _ = policy.act(params, OBSERVATIONS, np.zeros((3, 1), np.float32))
    np.testing.assert_allclose(actions, expected, rtol=1e-5)


def hidden_layer(x, noise=(), **options):
    """Of an MLP whose first layer doubles its input, and whose second passes that on."""
    size = len(x)
    params = {
        "w0": 2 * np.eye(size),
        "b0": np.zeros(size),
        "w1": np.eye(size),
        "b1": np.zeros(size),
    }
    return MLP((size,) * 3, "relu", **options).apply(params, np.array([x]), np, noise)[0]


def test_layer_norm_comes_before_the_activation():
    # [2, 2, 2, 10] has the mean 4 and the variance 12; [6, -8] has the mean square 50.
    np.testing.assert_allclose(hidden_layer([1, 1, 1, 5], norm="layer"), [0, 0, 0, 3**0.5], 1e-4)
    np.testing.assert_allclose(hidden_layer([3, -4], norm="rms"), [6 / 50**0.5, 0], 1e-4)


def test_a_residual_layer_adds_its_input_where_the_widths_are_equal():
    np.testing.assert_allclose(hidden_layer([3, -4], residual=True), [3 + 6, -4 + 0])
    params = {"w0": np.ones((1, 2)), "b0": np.zeros(2), "w1": np.ones((2, 1)), "b1": np.zeros(1)}
    assert MLP((1, 2, 1), "relu", residual=True).apply(params, np.array([[3.0]])) == 6


def test_dropout_needs_noise_and_scales_what_it_keeps():
    noise = [np.array([[0.1, 0.3, 0.9]])]
    np.testing.assert_allclose(hidden_layer([1, 2, 4], noise, dropout=0.2), [0, 4 / 0.8, 8 / 0.8])
    np.testing.assert_allclose(hidden_layer([1, 2, 4], dropout=0.2), [2, 4, 8])
