"""From logs to a controller: no environment, a prior, the model as a tool, and constraints."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.runs import read_progress
from meta_mb.runs.episodes import read_arrays
from support import TINY_OFFLINE, TINY_SAC
from toy_logs import A, B, below_one, logged, slider_log, timid

NO_ENV = {name: x for name, x in TINY_OFFLINE.items() if name != "env"}


def excited(episodes, seed=0):
    def controller(obs, rng):
        return rng.uniform(-1, 1, 1) + 0.5

    return logged("Linear-v0", controller, episodes, seed)


@pytest.fixture(scope="module")
def linear_run(once, tmp_path_factory):
    """Of 2000 steps without rewards, imported from a table."""
    folder, steps = tmp_path_factory.mktemp("log"), excited(84)
    rows = np.c_[np.arange(2100) // 25, steps["observations"], steps["actions"]]
    np.savetxt(folder / "log.csv", rows, delimiter=",", header="run,x,v,u", comments="")
    data = folder / "log.npz"
    meta_mb.import_data(
        folder / "log.csv", data, observations=["x", "v"], actions="u", episode="run"
    )
    model = {"members": 3, "hidden_sizes": [32]}
    return once(
        "linear", meta_mb.train, "pets", data=data, offline=True, total_steps=2000, model=model
    )


def test_the_model_linearises_to_the_known_system_under_its_columns_names(linear_run):
    model = meta_mb.load_model(linear_run)
    assert (model.observation_names, model.action_names) == (["x", "v"], ["u"])
    for found, known in zip(model.linearize([0.5, 0.3], [0.3]), (A, B), strict=True):
        assert np.linalg.norm(found - known) < 0.05 * np.linalg.norm(known)
    x, actions = np.array([0.0, 0.2]), np.linspace(1, 0, 6)[:, None]
    wanted = [x := A @ x + B @ u for u in actions]
    np.testing.assert_allclose(model.rollout([0.0, 0.2], actions), wanted, atol=0.05)


def test_intervals_cover_new_data_and_widen_outside_it(linear_run):
    model, new = meta_mb.load_model(linear_run), excited(40, seed=1)
    mean, std = model.predict(new["observations"], new["actions"])
    covered = np.mean(np.abs(new["next_observations"] - mean) < 1.645 * std, axis=0)
    assert np.all((covered > 0.85) & (covered < 0.95))
    assert np.all(model.predict([30, -30], [0])[1] > 20 * std.mean(axis=0))
    with pytest.raises(UserError, match=r"has shape \(3,\)"):
        model.predict([0, 0, 0], [0])


def test_the_model_is_a_gymnasium_environment(linear_run):
    env = meta_mb.load_model(linear_run, reward=below_one).as_env(noise=False)
    with pytest.warns(UserWarning):  # noqa: PT030
        check_env(env, skip_render_check=True)
    env.reset(options={"observation": [0.5, 0.3]})
    obs, reward, *_ = env.step([0.2])
    np.testing.assert_allclose(obs, A @ [0.5, 0.3] + B @ [0.2], atol=0.02)
    assert reward == obs[0] - 1


def test_mpc_holds_a_limit_that_its_cost_would_break_and_says_when_it_cannot(linear_run):
    def cost(obs, action, next_obs, xp):
        return xp.square(next_obs[..., 0] - 1.5)

    def positions(mpc):
        env, state = gym.make("Linear-v0", max_episode_steps=150), None
        obs = env.reset(seed=0)[0]
        for _ in range(150):
            action, state = mpc.predict(obs, state)
            yield (obs := env.step(action)[0])[0]

    model, small = meta_mb.load_model(linear_run), {"horizon": 8, "samples": 50}
    assert np.median([*positions(meta_mb.MPC(model, cost=cost, **small))]) > 1.3
    held = [*positions(mpc := meta_mb.MPC(model, cost=cost, constraints=[below_one], **small))]
    assert (0.85 < np.median(held) < 1, np.mean(np.greater(held, 1)) < 0.01) == (True, True)
    assert mpc.feasible is True
    with pytest.warns(meta_mb.InfeasiblePlanWarning):
        action, _ = mpc.predict([1.6, 0.8])
    assert (mpc.feasible, action[0] < 0) == (False, True)


def test_data_without_rewards_gives_no_policy_and_no_estimate(linear_run):
    with pytest.raises(UserError, match="has a model but no policy"):
        meta_mb.load_policy(linear_run).predict([0, 0])
    assert "estimate" not in json.loads((linear_run / "final.json").read_text())
    data = json.loads((linear_run / "params.json").read_text())["data"]
    with pytest.raises(UserError, match="has no rewards"):
        meta_mb.train("rebrac", data=data)
    with pytest.raises(UserError, match="give MPC a cost"):
        meta_mb.MPC(meta_mb.load_model(linear_run))


def test_a_model_with_no_environment_is_diagnosed_on_its_data_by_column(linear_run):
    found = meta_mb.diagnose(linear_run, steps=5, by_observation=True)
    assert list(found["by_observation"]) == ["x", "v"]
    assert found["error"][-1] < 0.2 * found["no_change"][-1]


def test_mpc_takes_other_bounds_and_the_model_takes_columns_by_name(linear_run):
    model = meta_mb.load_model(linear_run)
    mpc = meta_mb.MPC(
        model, lambda obs, action, after, xp: -after[..., 1], action_high=0.25, horizon=1
    )
    assert mpc.predict([0, 0])[0] == pytest.approx([0.25])
    np.testing.assert_equal(
        model.predict(pd.Series({"v": 0.3, "x": 1}), 0), model.predict([1, 0.3], 0)
    )


def test_bounds_may_be_tighter_than_the_data_and_a_later_run_must_keep_their_meaning():
    steps = dict(np.load(slider_log(5)))
    np.savez("log.npz", **{name: x for name, x in steps.items() if name != "rewards"})
    given = TINY_OFFLINE | {"data": "log.npz", "total_steps": 50, "quiet": True}
    given["model"] = {"reward": "toy_logs:below_one"}
    run = meta_mb.train("rebrac", action_high=4, **given)
    assert meta_mb.load_policy(run).predict(np.full((50, 2), -9))[0].max() <= 4
    assert Path(json.loads((run / "params.json").read_text())["data"]).is_absolute()
    for change, message in [({"action_high": 5}, "acts from"), ({"prior": timid}, "has no prior")]:
        with pytest.raises(UserError, match=message):
            meta_mb.train("sac", "Slider-v0", init_from=run, **change)


def test_pets_keeps_constraints_in_training_and_logs_violations():
    small = {
        "model": {"members": 2, "hidden_sizes": [32]},
        "planner": {"horizon": 8, "samples": 50},
    }
    few = {"collect": {"episodes": 8}, "total_steps": 600, "final_episodes": 0, "quiet": True}
    np.savez("data.npz", **excited(20))
    run = meta_mb.train(
        "pets", "toy_logs:Linear-v0", constraints=[below_one], data="data.npz", **small | few
    )
    last = read_progress(run)[-1]
    assert last["ConstraintViolations"] < 0.02
    assert last["AverageReturn"] > -30  # resting at 0 scores −56
    with pytest.raises(UserError, match="keeps the constraints toy_logs:below_one"):
        meta_mb.load_policy(run).predict([0, 0])


def test_a_run_with_no_environment_estimates_resumes_and_goes_on_online(capsys):
    run = meta_mb.train("rebrac", **NO_ENV | {"total_steps": 600})
    assert "Estimated return" in capsys.readouterr().out
    last = read_progress(meta_mb.resume(run, 1200, quiet=True))[-1]
    assert (last["n_timesteps"], last["PreloadedSteps"]) == (1200, 800)
    assert read_progress(run)[0]["ModelHoldoutError"] < 0.3
    outcome = json.loads((run / "final.json").read_text())
    real = meta_mb.evaluate(run, env="Slider-v0")["mean_return"]
    assert (outcome["returns"], real > -10) == ([], True)
    assert outcome["estimate"] == pytest.approx(real, abs=3)
    with pytest.raises(UserError, match="name an environment"):
        meta_mb.evaluate(run)
    given = {k: x for k, x in TINY_OFFLINE.items() if k != "data"} | {"total_steps": 400}
    rows = read_progress(meta_mb.train("rebrac", init_from=run, quiet=True, **given))
    assert min(row["AverageReturn"] for row in rows) > real - 4
    assert rows[-1]["ReplaySteps"] == 800 + rows[-1]["n_timesteps"]


def test_mobiles_penalty_learns_too():
    run = meta_mb.train("mopo", penalty={"kind": "mobile"}, quiet=True, **TINY_OFFLINE)
    assert read_progress(run)[-1]["Penalty"] > 0
    assert meta_mb.evaluate(run)["mean_return"] > -12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sac", "--offline", "--data", slider_log(5)], "use bc, mopo, pets, rs, rebrac"),
        (["bc", "--env", "Slider-v0"], "learns from --data PATH"),
        (["bc", "--data", slider_log(5), "--prior", "toy_logs:timid"], "the actuators' range"),
        (["bc", "--data", slider_log(5), "--env", "Pendulum-v1"], "does not suit the environment"),
        (["ppo", "--env", "CartPole-v1", "--prior", "toy_logs:timid"], "finite bounds"),
        (["ppo", "--env", "Slider-v0", "--action-low", "0"], "beyond the environment's"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(words, message, capsys):
    assert main(["train", *words]) == 2
    assert message in capsys.readouterr().err


def test_with_a_prior_the_plant_gets_only_bounded_corrections_and_the_policy_improves():
    run = meta_mb.train("sac", prior=timid, prior_bound=0.4, record=True, quiet=True, **TINY_SAC)
    for file in Path(run, "episodes").glob("*.npz"):
        steps = read_arrays(file)
        assert (
            np.abs(steps["actions"][:, 0] - (3.5 - 0.3 * steps["observations"][:, 0])).max() < 0.601
        )
    assert meta_mb.evaluate(run)["mean_return"] > -15  # the prior scores −22
    with pytest.raises(UserError, match=r"toy_logs:timid.*prior=\.\.\."):
        meta_mb.load_policy(run)
    action, _ = meta_mb.load_policy(run, prior=timid).predict([2, 7], deterministic=True)
    assert 2.3 <= action[0] < 2.5
    meta_mb.export(run, "policy.onnx")
    feed = {"observation": np.float32([[2, 7]]), "prior_action": np.float32([timid([2, 7])])}
    assert onnxruntime.InferenceSession("policy.onnx").run(None, feed)[0] == pytest.approx(
        action[None]
    )
