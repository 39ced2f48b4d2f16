"""What scoring, adapting and playing share: their options, environment and tasks."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meta_mb.api.loading import load_policy
from meta_mb.api.training import environment_of
from meta_mb.core import UserError
from meta_mb.core.arrays import as_json
from meta_mb.core.seeds import stream
from meta_mb.core.settings import (
    AdaptationSettings,
    AdvantageSettings,
    CurriculumSettings,
    RunSettings,
    Section,
    setting,
)
from meta_mb.environments import EnvFactory, Environment, Trials
from meta_mb.environments.advice import advice_size
from meta_mb.environments.family import is_family
from meta_mb.environments.levels import Course
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.documents import read_json
from meta_mb.runs.files import PathLike
from meta_mb.stages import GradientTest, MemoryTest, MetaTest, PlainTest
from meta_mb.stages.meta_test import ADAPTATION_EPISODES, Tested


@dataclass(frozen=True)
class Options(Section):
    """How a trained policy is tried out."""

    episodes: int | None = setting(None, "episodes to score", least=1)
    seed: int = setting(0, "seed of the tasks and episodes", least=0)
    stochastic: bool = setting(False, "act with exploration noise")
    adapt_steps: int | None = setting(None, "steps of adaptation", least=0)
    adapt_episodes: int | None = setting(None, "episodes for each gradient step", least=1)
    clear_state: bool = setting(False, "make RL² forget after each episode")
    level: str | None = setting(None, "a curriculum's level; none: its last")
    student: bool = setting(False, "try a curriculum's student")
    advice: bool | None = setting(None, "let the teacher speak; none: except to the student")
    steps: int = setting(50, "steps that a model predicts ahead", least=1)


class Tryout:
    """A trained policy, and the run's environment with the user's changes."""

    def __init__(
        self,
        snapshot: PathLike | TrainedPolicy,
        options: Options,
        env: str | EnvFactory | None,
        env_kwargs: Mapping[str, Any] | None,
        horizon: int | None,
    ) -> None:
        self.trained = snapshot if isinstance(snapshot, TrainedPolicy) else load_policy(snapshot)
        self.options, self.rng = options, stream(options.seed, "evaluate")
        stored = self._stored = self.trained.record.settings
        names_level = "level" in (env_kwargs or {})
        if env_kwargs is None:
            same_env = env is None or stored["env"] == (env if isinstance(env, str) else None)
            env_kwargs = stored["env_kwargs"] if same_env else {}
        changes = {
            "env_kwargs": env_kwargs,
            "horizon": stored["horizon"] if horizon is None else horizon,
            "robot": stored["robot"],
        }
        kept = {name: stored[name] for name in ("env_instances", "env_processes")}
        self.settings = RunSettings().merged(kept | changes)
        self.source = env or environment_of(self.trained.record)
        self.remembers, method = "trials" in stored, self.trained.record.method
        if options.adapt_steps and not (self.remembers or "adaptation" in stored):
            raise UserError(f"a policy trained by {method} does not adapt; leave out --adapt-steps")
        if options.adapt_episodes and "adaptation" not in stored:
            raise UserError(f"{method} takes no gradient steps; leave out --adapt-episodes")
        if options.clear_state and not self.remembers:
            raise UserError(f"--clear-state is for rl2, and this policy was trained by {method}")
        if "advice" in stored:
            self._enrol(not names_level and (env in (None, stored["env"]) or stored["env"] is None))
        elif options.level or options.student or options.advice is not None:
            raise UserError(f"levels, a student and advice are for curriculum, not for {method}")

    def _enrol(self, keeps_levels: bool) -> None:
        """Put the levels in the environment's place, with their teacher if that is to speak."""
        options, run = self.options, CurriculumSettings().merged(self._stored)
        self.trained = trained = self.trained.student() if options.student else self.trained
        speaks = not trained.is_student if options.advice is None else options.advice
        self.source = Course(
            self.source,
            run.curriculum.merged({} if keeps_levels else {"levels": ()}),
            run.advice.merged({} if speaks else {"teacher": "none"}),
            self.settings.horizon,
            options.level,
            advice_size(trained.policy.spec),
        )

    @property
    def steps(self) -> int | None:
        """The steps to adapt for, by default as in training. None if this is no meta-test."""
        if self.options.adapt_steps is not None or self.trained.adapted:
            return self.options.adapt_steps
        if self.remembers:
            return self._stored["trials"]["episodes"] - 1
        return self._stored["adaptation"]["steps"] if "tasks" in self._stored else None

    def open(self) -> Environment:
        return Environment.of(self.source, self.settings)

    def tasks(
        self, env: Environment, named: PathLike | Sequence[Any] | None, count: int
    ) -> list[Any] | None:
        """The named tasks, or the one that the policy was adapted to, or `count` new test tasks.

        None means the environment as it is. A planner takes its rules from `env` from now on.
        """
        self.trained = self.trained.within(env.spec)
        self.trained.policy.spec.check_matches(self._as_seen(env).spec)
        if named is None and (adapted := self.trained.adapted):
            if adapted["task"] is None or not is_family(env.first):
                return None
            named = [adapted["task"]]
        if named is None:
            drawn = self.steps is not None and is_family(env.first)
            return env.family().sample(count, self.rng, test=True) if drawn else None
        source, tasks = "tasks", named
        if isinstance(named, str | os.PathLike):
            source, tasks = os.fspath(named), read_json(Path(named))
        if not isinstance(tasks := as_json(tasks), list) or not tasks:
            raise UserError(f"{source} must be a JSON list of one or more tasks")
        tasks = env.family().native(tasks)
        env.family().check(tasks)
        return tasks

    def run(self, env: Environment, tasks: Sequence[Any] | None, episodes: int) -> Tested:
        """Adapt to each of the tasks, if there are `steps`, and score `episodes` after each."""
        test = self._meta_test(env) if self.steps else self.plain_test(env)
        params, deterministic = self.trained.params, not self.options.stochastic
        return test.run(params, tasks, self.steps or 0, episodes, self.rng, deterministic)

    def plain_test(self, env: Environment) -> PlainTest:
        return PlainTest(self._as_seen(env), self.trained.policy)

    def _meta_test(self, env: Environment) -> MetaTest:
        """The adaptation that the policy was trained for."""
        if self.remembers:
            return MemoryTest(env, self.trained.policy, self.options.clear_state)
        from meta_mb.meta_algos import Adaptation  # these load TensorFlow
        from meta_mb.samplers import SampleProcessor

        given, stored = self.trained.components, self._stored
        for role in ("processor", "adaptation"):
            if given.get(role) is None and (own := self.trained.record.components.get(role)):
                raise UserError(
                    f"the run adapted with its own {own}, whose code is not stored. "
                    f"Pass one from Python: load_policy(snapshot, {role}=...)"
                )
        inner = AdaptationSettings().merged(stored.get("adaptation", {}))
        return GradientTest(
            env,
            given.get("adaptation") or Adaptation(self.trained.policy, inner),
            given.get("processor")
            or SampleProcessor(AdvantageSettings().merged(stored["advantages"])),
            self.options.adapt_episodes or ADAPTATION_EPISODES,
        )

    def _as_seen(self, env: Environment) -> Environment | Trials:
        return Trials(env, 1) if self.remembers else env
