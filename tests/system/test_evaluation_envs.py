"""Which environment a trained policy is tried on, and how many copies of it are opened."""

import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb.api.requests import Request
from meta_mb.cli import main
from meta_mb.runs.fingerprints import fingerprints
from support import finish, python
from toy_robots import Logged, Robot, events

TINY = {"total_steps": 1, "final_episodes": 1, "horizon": 5, "evaluation": {"episodes": 0}}


class Filmed(Robot):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None, **trouble):
        super().__init__(**trouble)
        self.render_mode = render_mode

    def render(self):
        assert not self.device.closed
        return np.zeros((16, 16, 3), np.uint8)


gym.register("Filmed-v0", Filmed, max_episode_steps=20)


def test_arguments_are_merged_by_key():
    def make(pay, bonus):
        return gym.wrappers.TransformReward(Logged(), lambda _: pay["a"] * pay["b"] + bonus)

    kwargs = {"pay": {"a": 2, "b": 3}, "bonus": 1}
    run = meta_mb.train("ars", make, env_kwargs=kwargs, quiet=True, **TINY)
    changed = {"env_kwargs": {"pay": {"b": 10}}}
    assert meta_mb.evaluate(run, 1, env=make, **changed)["mean_return"] == 5 * 21
    again = Request.of("ars", make, None, run / "params.json", changed)
    assert again.asked().env_kwargs == {"pay": {"a": 2, "b": 10}, "bonus": 1}


@pytest.mark.parametrize(
    "command",
    [
        "eval",
        "eval --video a.gif",
        "play --video a.gif",
        "collect --out a.npz",
        "diagnose --out a.png",
    ],
)
def test_an_unknown_environment_is_opened_once(command, finished_run):
    assert main([*command.split(), str(finished_run), "--env", "Filmed-v0", "--episodes", "3"]) == 0
    assert len(events("open")) == len(events("close")) == 1


def test_adapting_and_showing_share_the_one_copy(trained):
    options = {"adapt_steps": 1, "adapt_episodes": 1, "video": "a.gif"}
    assert "returns_before" in meta_mb.play(trained("mbmpo"), env="Filmed-v0", **options)
    assert len(events("open")) == 1


def test_more_copies_are_for_the_runs_own_environment_or_on_request():
    def copies(**options):
        Path("events.log").unlink()
        meta_mb.evaluate(run, 4, **options)
        return len(events("open"))

    def maker(at):
        return lambda: Logged(at=at)

    run = meta_mb.train("ars", maker(1), quiet=True, **TINY)
    assert copies(env=maker(1)) == 4
    assert copies(env=maker(2)) == copies(env="Logged-v0") == 1
    assert copies(env="Logged-v0", env_instances=2) == 2


def test_play_obeys_the_runs_time_outs_and_reconnects():
    robot = {"step_timeout": 0.5, "reconnect_wait": 0}
    run = meta_mb.train("ars", "Logged-v0", robot=robot, quiet=True, **TINY)
    Path("events.log").unlink()
    with pytest.warns(UserWarning, match="no answer within"):
        meta_mb.play(run, env="Filmed-v0", env_kwargs={"trouble": "hang", "at": 2}, video="a.gif")
    assert len(events("open")) == 2
    assert Path("a.gif").exists()


SCRIPT = """
import argparse, functools, json, gymnasium as gym
from meta_mb.runs.fingerprints import fingerprints
args, G, token = argparse.Namespace(mass=1, seed=0), 9.8, "abcdefgh"
class Paid(gym.RewardWrapper):
    def reward(self, reward): return reward + 5
def helper(name): return name in {"a", "b", "c"} and G
def maker(length):
    return lambda size=3: Paid(gym.make("Pendulum-v1", g=helper(length), m=args.mass, t=token))
make = functools.partial(maker(7), size=4)
"""


def test_a_fingerprint_follows_what_a_function_does():
    def of(script):
        exec(script, scope := {"__name__": "__main__"})
        return fingerprints(env=scope["make"], reward=None)

    elsewhere = finish(python("-c", f"{SCRIPT}print(json.dumps(fingerprints(env=make)))"))[0]
    assert json.loads(elsewhere) == of(f"\n\n{SCRIPT}") != {}
    for old, new in {"abcdefgh": "other-one", "seed=0": "seed=1"}.items():
        assert of(SCRIPT.replace(old, new)) == of(SCRIPT)
    changes = {"9.8": "3.7", "+ 5": "- 5", "(7)": "(8)", "=4": "=5", "=3": "=2", "ss=1": "ss=2"}
    for old, new in (changes | {"-v1": "-v2"}).items():
        assert of(SCRIPT.replace(old, new)) != of(SCRIPT)
    assert fingerprints(env=partial(gym.make, "A-v0")) != fingerprints(
        env=partial(gym.make, "B-v0")
    )


def test_collect_keeps_every_good_step_and_scores_only_whole_episodes(finished_run):
    faults = {"trouble": "error", "at": 25}
    with pytest.warns(UserWarning, match="reconnecting"):
        result = meta_mb.collect(finished_run, "a.npz", 2, env="Robot-v0", env_kwargs=faults)
    assert len(result["returns"]) == 2
    assert result["steps"] == len(np.load("a.npz")["rewards"]) == len(events("step")) == 45
