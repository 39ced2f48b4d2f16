"""Policies that infer their task as they act, and the figures of how robust they are."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb.cli import main
from meta_mb.runs.comparison import curve_panels
from meta_mb.runs.evaluations import REWARD, with_evaluations
from meta_mb.runs.results import read_runs
from meta_mb.runs.robustness import draw_variation
from support import TARGETS, TINY_CONTEXT, TINY_PLANNER, trial
from toy_envs import Targets


def episode(policy, env, state=None, tells=True, changes=()):
    obs, _ = env.reset(seed=0)
    reward, rewards, is_over = None, [], False
    while not is_over:
        if len(rewards) in changes:
            env.unwrapped.set_task(changes[len(rewards)])
        action, state = policy.predict(obs, state, not rewards, True, reward if tells else None)
        obs, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        is_over = terminated or truncated
    return rewards, state


@pytest.mark.parametrize("target", [-1, 1])
def test_predict_adapts_within_the_first_episode_and_again_after_a_change(target, trained):
    policy = meta_mb.load_policy(trained("meta-dhmbpo"))
    env = gym.make("Targets-v0", max_episode_steps=40)
    rewards, _ = episode(policy, env, changes={0: target, 10: -target})
    assert min(rewards[7:10] + rewards[-3:]) > -0.5 > -1.2 > rewards[10]


def test_without_rewards_nothing_is_inferred_and_predict_says_so(trained):
    policy, env = meta_mb.load_policy(trained("meta-dhmbpo")), gym.make("Targets-v0")
    with pytest.warns(UserWarning, match="never given its state and the reward"):
        returns = [sum(episode(policy, env, tells=False, changes={0: x})[0]) for x in (-1, 1)]
    assert sum(returns) <= -20 + 1e-5
    with pytest.raises(meta_mb.UserError, match="reward must be one value"):
        policy.predict([0.0], reward=[1, 2])


@pytest.mark.parametrize("target", [-1, 1])
def test_pearl_keeps_its_posterior_over_a_reset_until_the_state_is_dropped(target, trained):
    policy, env = meta_mb.load_policy(trained("pearl")), gym.make("Targets-v0")
    first, state = episode(policy, env, changes={0: target})
    assert sum(episode(policy, env, state)[0]) > -5
    assert episode(policy, env)[0] == first


def test_rl2_acts_on_plain_observations_as_it_does_in_its_wrapper(trained):
    policy, plain = meta_mb.load_policy(trained("rl2")), gym.make("Doors-v0")
    wrapped, states, reward = meta_mb.RL2Inputs(gym.make("Doors-v0")), [None, None], None
    for env in (plain.unwrapped, wrapped):
        env.set_task({"door": 3})
    for step in range(6):
        if step % 3 == 0:
            obs, inputs = plain.reset()[0], wrapped.reset()[0]
        action, states[0] = policy.predict(obs, states[0], step % 3 == 0, True, reward)
        same, states[1] = policy.predict(inputs, states[1], deterministic=True)
        np.testing.assert_allclose(states[0][:, -16:], states[1], atol=1e-6)
        (obs, reward, *_), (inputs, *_) = plain.step(action), wrapped.step(same)


def test_pets_with_a_context_plans_for_the_task_that_it_infers():
    model = TINY_PLANNER["model"] | TINY_CONTEXT | {"max_epochs": 3, "epoch_steps": 200}
    changes = {"model": model, "collect": {"episodes": 20}, "total_steps": 800}
    run = meta_mb.train("pets", quiet=True, **TINY_PLANNER | TARGETS | changes)
    assert meta_mb.evaluate(run, 6)["mean_return"] > -7
    assert meta_mb.diagnose(run, episodes=1, env="Targets-v0")["error"][0] < 0.5
    model = meta_mb.load_model(run)
    model.infer_task([[0.0]] * 4, [[1.0]] * 4, [-0.5] * 4, [[0.5]] * 4)
    (env := model.as_env(noise=False)).reset(options={"observation": [0.5]})
    assert env.step([1.0])[1] > -0.5


def test_a_run_resumes_from_within_its_warm_up():
    settings = trial("meta-dhmbpo")[0] | {"total_steps": 5, "quiet": True, "final_episodes": 0}
    settings["sampling"] = {"copies": 1, "segment": 7, "rounds": 1}
    run = meta_mb.resume(meta_mb.train("meta-dhmbpo", **settings), 14, quiet=True)
    assert meta_mb.runs.read_progress(run)[-1]["n_timesteps"] == 14


def test_scores_without_randomising_and_the_gap_have_their_own_places(randomized):
    shutil.copytree(randomized, "run")
    for more in ([], ["--randomize", "{}"]):
        assert main(["eval", "run", "--jobs", "1", "--episodes", "2", *more]) == 0
    assert sorted(x.stem for x in Path("run/evaluations").iterdir()) == ["default", "nominal"]
    assert main(["table", "run", "--evaluation", "default", "--also", "generalization_gap"]) == 0
    assert "generalization_gap" in meta_mb.report("run", videos=0).read_text()


def test_a_method_that_takes_no_code_refuses_a_context():
    with pytest.raises(meta_mb.UserError, match="takes no code of the task"):
        meta_mb.train("mbpo", "Slider-v0", model={"context_size": 2})


@pytest.fixture(scope="module")
def randomized(once):
    search = {"algo": {"directions": 2}, "final_episodes": 1, "evaluation": {"episodes": 0}}
    more = {"randomize": {"speed": [0.4, 0.6]}, "num_levels": 3, "total_steps": 1}
    return once("randomized", meta_mb.train, "ars", env="toy_envs:Targets-v0", **search, **more)


def test_training_levels_and_unseen_ones_are_scored_apart(randomized):
    result = meta_mb.evaluate(randomized, 6)
    with meta_mb.Environment("Targets-v0", randomize={"speed": [0.4, 0.6]}, num_levels=3) as env:
        levels = env.family().levels
    assert not [task for task in result["tasks"] if task in levels]
    assert result["generalization_gap"] == pytest.approx(
        result["train_return"] - result["mean_return"]
    )
    assert result["train_return"] == pytest.approx(
        meta_mb.evaluate(randomized, 60, tasks=levels)["mean_return"], abs=3
    )


def test_the_robustness_figure_shades_the_training_range(randomized, monkeypatch, capsys):
    shutil.copytree(randomized, "run")
    assert (
        main(["eval", "run", "--randomize", '{"speed": [0.1, 2]}', "--episodes", "8", "--json"])
        == 0
    )
    speeds = sorted(task["speed"] for task in json.loads(capsys.readouterr().out)["tasks"])
    assert Path("run/robustness.png").exists()
    assert "training is shaded" in meta_mb.report("run", videos=0).read_text()
    drawn = []
    monkeypatch.setattr("meta_mb.runs.robustness.draw_curves", lambda *x, **_: drawn.extend(x[2]))
    draw_variation(read_runs("run"), "robustness", Path("unused.png"))
    [panel] = drawn
    assert (panel.x, panel.shaded) == ("speed", [(0.4, 0.6)])
    assert [curve.x.tolist() for curve in panel.lines.values()] == [speeds]


def test_rewards_are_given_by_step_around_a_change_of_task(trained, capsys):
    shutil.copytree(trained("meta-dhmbpo"), "run")
    flags = ["--change-at", "10", "--horizon", "30", "--episodes", "4", "--json"]
    assert main(["eval", "run", *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    changed, unchanged = result["rewards_by_step"], result["rewards_without_change"]
    assert all(first == -second for first, second in result["tasks"])
    assert changed[10] < -1.2 < -0.5 < min(changed[9], changed[-1], unchanged[10])
    assert Path("run/task-change.png").exists()
    assert "around a change of task" in meta_mb.report("run", videos=0).read_text()


def test_an_argument_that_eval_fixes_is_no_longer_drawn(randomized):
    def score(**options):
        return meta_mb.evaluate(randomized, 4, env_instances=8, **options)["returns"]

    fixed = score(env_kwargs={"speed": 50.0})
    assert fixed == score(env_kwargs={"speed": 50.0}, randomize={}) != score(randomize={})
    with pytest.raises(meta_mb.UserError, match="env_kwargs fixes speed, and randomize draws it"):
        score(env_kwargs={"speed": 1.0}, randomize={"speed": [0.1, 2]})


def test_a_figure_does_not_outlast_its_evaluation(randomized, capsys):
    shutil.copytree(randomized, "run")
    for speed, is_drawn in [([0.1, 2], True), (1.5, False)]:
        ranges = json.dumps({"speed": speed})
        assert main(["eval", "run", "--randomize", ranges, "--episodes", "2"]) == 0
        assert Path("run/robustness.png").exists() == is_drawn
    assert "no named number takes two values" in capsys.readouterr().err


def trained_episodes(method, **changes):
    """The speed and the length of each, and the run."""
    episodes = []

    class Watched(Targets):
        def reset(self, **options):
            episodes.append(episode := [self.speed, 0])
            self.episode = episode
            return super().reset(**options)

        def step(self, action):
            self.episode[1] += 1
            return super().step(action)

    settings = trial(method)[0] | {"env": Watched, "horizon": 20, "final_episodes": 0} | changes
    run = meta_mb.train(method, quiet=True, **settings | {"evaluation": {"episodes": 0}})
    return [x for x in episodes if x[1]], run


@pytest.mark.parametrize("levels", [2, 7])
def test_pearl_trains_on_all_the_levels(levels):
    family = {"num_levels": levels, "randomize": {"speed": [0.4, 0.6]}}
    episodes, _ = trained_episodes(
        "pearl", tasks={"count": 4, "visits": 7}, total_steps=1, **family
    )
    assert len({speed for speed, length in episodes if length == 20}) == levels


def test_early_episodes_are_short_and_grow_with_the_run():
    episodes, run = trained_episodes(
        "meta-dhmbpo",
        total_steps=90,
        replay={"early_episode_steps": 3, "warm_up": 500},
        sampling={"copies": 1, "segment": 30, "rounds": 1},
    )
    assert [length for _, length in episodes[-25:]] == [3] * 20 + [6] * 5
    assert np.isnan([x["AverageReturn"] for x in meta_mb.runs.read_progress(run)]).all()


def test_changes_within_unlike_ranges_are_told_apart():
    search = {"algo": {"directions": 2}, "final_episodes": 0, "evaluation": {"episodes": 0}}
    for name, more in [("a", {}), ("b", {"damping": [1, 2]})]:
        ranges = {"mass": [1, 2]} | more
        options = {"randomize": ranges, "total_steps": 1, "horizon": 4, "out": f"runs/{name}"}
        meta_mb.train("ars", "Reacher-v5", quiet=True, **search, **options)
        assert main(["eval", f"runs/{name}", "--change-at", "2", "--episodes", "2"]) == 0
    with pytest.warns(UserWarning, match="within its own ranges of training, which differ"):
        found = with_evaluations(read_runs("runs"), "task-change", "step")
    [panel] = curve_panels(found, "step", [REWARD], None)[0]
    assert [("mass" in x, "damping" in x) for x in sorted(panel.lines, key=len)] == [
        (True, False),
        (True, True),
    ]
