"""Scoring a snapshot on fresh episodes, and adapting it to tasks."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.arrays import as_json, take
from meta_mb.core.settings.step_limits import NO_LIMIT
from meta_mb.environments.factory import EnvFactory
from meta_mb.evaluation.runner import Options, PolicyRunner
from meta_mb.evaluation.task_change import around_change
from meta_mb.policies.trained import TrainedPolicy, check_policy_file
from meta_mb.runs.files import PathLike

_TEST_TASKS = 40


def evaluate(
    snapshot: PathLike | TrainedPolicy,
    episodes: int | None = None,
    *,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_instances: int | None = None,
    trust: bool = False,
    stochastic: bool = False,
    adapt_steps: int | None = None,
    adapt_episodes: int | None = None,
    tasks: PathLike | Sequence[Any] | None = None,
    randomize: Mapping[str, Any] | None = None,
    change_at: int | None = None,
    clear_state: bool = False,
    save_adapted: PathLike | None = None,
    level: str | None = None,
    student: bool = False,
    advice: bool | None = None,
    video: PathLike | None = None,
    on_score: Callable[[dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """Run a policy, and return `mean_return` and the list of `returns`.

    If steps report `info["is_success"]` or `info["success"]`, there is a `success_rate` too.
    If episodes were too long to run whole, `cut_at` gives the steps after which they were cut.
    In a task family it runs on 40 new tasks, and a meta-learned policy first adapts to each. The
    result then also has `returns_by_step`, the mean after 0, 1, ... steps; `success_by_step`; the
    `tasks`; and `returns_by_task`, which is `returns_by_step` for each of them. A run with
    `num_levels` is scored on unseen tasks or seeds, and also has the `train_return` on its own
    levels, and the `generalization_gap`, which is that less the `mean_return`.

    Args:
        snapshot: A snapshot file, a run folder, or what `load_policy` gave.
        episodes: To score, over all tasks. By default 100, or 20 for a planner or if they are
            1000 steps or longer, rounded up so that each task gets the same number. Of far
            longer ones, fewer.
        horizon: Steps in an episode; by default the run's.
        env: In place of the run's environment.
        env_kwargs: Laid over the run's arguments for it, key by key.
        env_instances: The most copies of it. By default as in the run for the run's own, no limit
            for a known simulator, and 1 for any other, which may be a robot.
        trust: Import the modules that someone else's run names.
        stochastic: Act with exploration noise.
        adapt_steps: Gradient steps or, for a policy with memory, earlier episodes. By default as
            in meta-training, and else none. A policy-gradient method fine-tunes by its own update.
        adapt_episodes: Of a task, for each gradient step. By default 20.
        tasks: A list of tasks, or a JSON file that holds one, in place of new ones.
        randomize: Other ranges than the run's; `{}` for none.
        change_at: The step of each episode at which its task changes. A task is then a pair. The
            result has the mean `rewards_by_step`, and the `rewards_without_change` of episodes
            that begin on the second task.
        clear_state: Make a policy with memory forget after each episode.
        save_adapted: A `.npz` file for the policy as adapted to the first task.
        level: For a run on levels; by default the last.
        student: Score such a run's student.
        advice: Whether its teacher speaks. By default it does, except to the student.
        video: A `.mp4` or `.gif` file for one more episode, as `play` films it.
        on_score: Gets the result at once, before any filming.
    """
    options = Options(
        episodes, seed, stochastic, adapt_steps, adapt_episodes, clear_state, level, student, advice
    ).merged({"randomize": randomize, "change_at": change_at})
    if change_at and (adapt_steps or save_adapted or video):
        raise UserError("--change-at scores first episodes; leave out adapting steps and videos")
    runner = PolicyRunner(snapshot, options, env, env_kwargs, horizon, env_instances, trust)
    if save_adapted is not None:
        if not runner.steps:
            raise UserError("there will be no adapted policy to save; give --adapt-steps 1 or more")
        check_policy_file(Path(save_adapted))
    with contextlib.ExitStack() as stack:
        if video is not None:
            from meta_mb.evaluation.viewer import Viewer  # this loads the video libraries

            viewer = stack.enter_context(Viewer(runner, video))
        result = _score(runner, tasks, save_adapted)
        if on_score:
            on_score(result)
        if video is not None:
            viewer.show(tasks, 1)
    return result


def _score(
    runner: PolicyRunner, tasks: PathLike | Sequence[Any] | None, save_adapted: PathLike | None
) -> dict[str, Any]:
    options = runner.options
    with runner.open() as environment:
        is_slow = 1000 <= environment.spec.horizon < NO_LIMIT or runner.trained.policy.plans
        total = options.episodes or (20 if is_slow else 100)
        most = min(_TEST_TASKS, options.episodes or _TEST_TASKS)
        chosen = runner.tasks(environment, tasks, most, is_scored=True)
        count = len(chosen or [None])
        if options.episodes and options.episodes < count:
            raise UserError(f"{options.episodes} episodes are too few for {count} tasks")
        if options.change_at:
            return around_change(runner, environment, chosen or [], -(-total // count))
        returns, successes, adapted, cut_at = runner.run(environment, chosen, -(-total // count))
        if has_levels := tasks is None and runner.settings.num_levels:
            levels = environment.family().levels[:total]
            seen = runner.run(environment, levels, -(-total // len(levels))).returns[-1].mean()
    if save_adapted is not None:
        task = chosen[0] if chosen else None
        runner.trained.adapted_to(task, len(returns) - 1, take(adapted, 0)).save(save_adapted)
    dealt, said = (
        x.swapaxes(1, 2).reshape(len(x), -1)[:, : options.episodes] for x in (returns, successes)
    )
    rates = [] if np.isnan(said).all() else np.mean(said > 0, axis=1).tolist()
    result = {"mean_return": float(dealt[-1].mean()), "returns": dealt[-1].tolist()}
    result |= {"cut_at": cut_at} if cut_at else {}
    result |= {"success_rate": rates[-1]} if rates else {}
    if has_levels:
        result |= {
            "train_return": float(seen),
            "generalization_gap": float(seen - dealt[-1].mean()),
        }
    if runner.steps is None and chosen is None:
        return result
    return result | {
        **({"success_by_step": rates} if rates else {}),
        "returns_by_step": [float(step.mean()) for step in dealt],
        "tasks": as_json(chosen or [None]),
        "returns_by_task": returns.mean(axis=2).T.tolist(),
    }


def adapt(
    snapshot: PathLike | TrainedPolicy,
    task: Any = None,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_instances: int | None = None,
    trust: bool = False,
) -> TrainedPolicy:
    """A new policy, adapted to one task on real episodes.

    Args:
        task: By default a new one or, if the environment has none, the environment as it is.
        steps: By default as in training on a family, and else 1.
        episodes: For each gradient step. By default 20.

    The other arguments are those of `evaluate`.
    """
    options = Options(seed=seed, adapt_steps=steps, adapt_episodes=episodes)
    runner = PolicyRunner(snapshot, options, env, env_kwargs, horizon, env_instances, trust)
    if runner.steps is None:
        options = options.merged({"adapt_steps": 1})
        runner = PolicyRunner(
            runner.trained, options, env, env_kwargs, horizon, env_instances, trust
        )
    return runner.adapted(None if task is None else [task])
