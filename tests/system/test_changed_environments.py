"""An environment that is not quite the one of the run, or not quite the same from step to step."""

import argparse
import json
import shutil
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb.core import RunError, UserError
from meta_mb.core.secrets import without_secrets
from meta_mb.environments.environment import Environment
from meta_mb.runs.episodes import read_episodes
from meta_mb.runs.fingerprints import fingerprints

SMALL = {"quiet": True, "evaluation": {"episodes": 0}, "final_episodes": 1}


class Toll(gym.Env):
    """Each step costs 1, and the state is a coin that no seed governs."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)
    opened = steps = 0
    fail_at = None

    def __init__(self, real=False):
        Toll.opened += 1

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if Toll.steps == Toll.fail_at:
            Toll.fail_at = None
            raise ValueError("a bug")
        Toll.steps += 1
        return np.float32([np.random.default_rng().integers(2)]), -1.0, False, False, {}


@pytest.fixture(autouse=True)
def tolls(monkeypatch):
    monkeypatch.setattr(Toll, "opened", 0)
    monkeypatch.setattr(Toll, "steps", 0)
    for name, steps in {"Toll20-v0": 20, "Toll5-v0": 5, "Endless-v0": None}.items():
        spec = gym.envs.registration.EnvSpec(name, Toll, max_episode_steps=steps)
        monkeypatch.setitem(gym.registry, name, spec)


def toll_run(out="run", env="Toll20-v0", **settings):
    return meta_mb.train("ars", env, out=out, **{"total_steps": 1} | SMALL | settings)


def score(run, **options):
    return meta_mb.evaluate(run, episodes=2, **options)["returns"][0]


@pytest.mark.parametrize("horizon", [None, 12])
def test_another_environment_keeps_its_own_time_limit(horizon):
    run = toll_run(horizon=horizon)
    assert score(run) == score(run, env_kwargs={"real": True}) == -(horizon or 20)
    assert score(run, env="Toll5-v0") == -5
    assert score(run, env_kwargs={"max_episode_steps": 7}) == -7
    assert score(run, env="Endless-v0") == -(horizon or 20)


def test_other_arguments_may_open_a_robot():
    run = toll_run(env_kwargs={"real": False})
    Toll.opened = 0
    meta_mb.evaluate(run, episodes=4, env_kwargs={"real": True})
    assert Toll.opened == 1


def build(arguments):
    return gym.wrappers.TransformReward(gym.make("Toll5-v0"), lambda r: r * arguments.scale)


def test_a_fingerprint_sees_what_a_called_function_reads():
    def of(**values):
        arguments = argparse.Namespace(**values)
        return fingerprints(env=lambda: build(arguments))

    assert of(scale=1, seed=0) == of(scale=1, seed=1) != of(scale=100, seed=0)


def test_resuming_on_a_changed_function_is_noted():
    arguments = argparse.Namespace(scale=1)
    run = toll_run(env=(make := lambda: build(arguments)))
    arguments.scale = 100
    with pytest.warns(UserWarning, match="the env function.*has changed"):
        meta_mb.resume(run, env=make, quiet=True)


def test_a_robots_steps_are_no_repeats_for_sharing_their_states():
    Toll.fail_at = 130
    settings = SMALL | {"final_episodes": 0, "env_instances": 1, "total_steps": 300}
    with pytest.raises(RunError, match="a bug"):
        meta_mb.train("ppo", "Toll20-v0", out="run", **settings)
    run = meta_mb.resume("run", quiet=True)
    stored = read_episodes(run / "episodes", meta_mb.load_policy(run).policy.spec)
    counted = json.loads((run / "final.json").read_text())["n_timesteps"]
    assert len(stored["rewards"]) == counted == Toll.steps


def test_a_final_score_outlives_a_resume_that_gets_nowhere():
    run = toll_run()
    final, Toll.fail_at = (run / "final.json").read_text(), Toll.steps
    with pytest.raises(RunError, match="a bug"):
        meta_mb.resume(run, 10_000, quiet=True)
    assert (run / "final.json").read_text() == final


def test_an_older_snapshot_does_not_wipe_a_finished_run():
    latest = (run := toll_run()) / "snapshots" / "latest.npz"
    shutil.copy(latest, "older.npz")
    meta_mb.resume(run, Toll.steps + 1, quiet=True)
    table = (run / "progress.csv").read_text()
    shutil.copy("older.npz", latest)
    with pytest.raises(UserError, match="would wipe"):
        meta_mb.resume(run, quiet=True)
    assert (run / "progress.csv").read_text() == table


class Goal(gym.Env):
    observation_space = gym.spaces.Box(-5, 5, (2,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self):
        self.goal = np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.goal[0] = 0.0, self.np_random.choice([-1.5, 1.5])
        return np.float32([self.x, *self.goal]), {}

    def reward(self, obs, action, next_obs, xp):
        return -xp.abs(next_obs[..., 0] - self.goal[0])

    def step(self, action):
        self.x = float(np.clip(self.x + 0.4 * action[0], -5, 5))
        return np.float32([self.x, *self.goal]), -abs(self.x - self.goal[0]), False, False, {}


def test_a_reward_that_reads_a_changing_attribute_is_learned():
    with pytest.warns(UserWarning, match="reward.. disagrees"):
        run = meta_mb.train(
            "pets",
            Goal,
            out="run",
            horizon=20,
            total_steps=400,
            model={"members": 2, "elites": 2, "hidden_sizes": [32], "max_epochs": 30},
            planner={"horizon": 4, "samples": 40},
            **SMALL | {"final_episodes": 6},
        )
    assert min(json.loads((run / "final.json").read_text())["returns"]) > -15  # standing: -30


def test_a_first_signal_waits_until_the_robot_has_parked():
    parked = []

    class Parking(Toll):
        def close(self):
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
            parked.append(True)

    with pytest.raises(KeyboardInterrupt):
        Environment(Parking, horizon=5).close()
    assert parked


@pytest.mark.parametrize(("path", "is_lost"), [("gains.csv", False), ("/dev/no-such-arm", True)])
def test_only_a_missing_device_is_a_lost_connection(path, is_lost):
    class Reading(Toll):
        def step(self, action):
            if Toll.steps == 1:
                Path(path).read_bytes()
            return super().step(action)

    with Environment(Reading, horizon=5) as env:
        batch, rows = env.batch(1), np.arange(1)
        batch.reset(np.random.default_rng(0), rows)
        batch.step(np.zeros((1, 1)), rows)
        if is_lost:
            assert batch.step(np.zeros((1, 1)), rows).failed.all()
        else:
            with pytest.raises(RunError, match="Traceback"):
                batch.step(np.zeros((1, 1)), rows)


SECRET = "zq81Xv09pLk3"


@pytest.mark.parametrize(
    "arguments",
    [{key: SECRET} for key in ("pass", "db_pass", "mqttPass", "pw", "psk", "cookie", "wandb_key")]
    + [
        {"argument": value}
        for value in (
            f"https://{SECRET}@lab/arm",
            f"https://lab/arm?key={SECRET}",
            f"mqtt://me:a/{SECRET}@lab",
            ["--password", SECRET],
            f"connect --password {SECRET} --fast",
            [["Authorization", f"Basic {SECRET}"]],
            f"Authorization: Token {SECRET}",
            json.dumps({"password": SECRET}),
        )
    ],
)
def test_a_secret_is_withheld_however_it_is_written(arguments):
    assert SECRET not in json.dumps(without_secrets(arguments))


def test_ordinary_arguments_are_no_secrets():
    arguments = {"goal_token": 2, "pin": 17, "low_pass": "butter", "obs_key": "robot0_eef_pos"}
    arguments |= {"host": "ssh://robot@lab:22/a@b", "names": ["token_a", "token_b"]}
    assert without_secrets(arguments) == arguments
