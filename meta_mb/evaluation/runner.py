"""What scoring, adapting and showing a policy share: their options, environment and tasks."""

import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meta_mb.core import UserError
from meta_mb.core.arrays import as_json, take
from meta_mb.core.secrets import differing_arguments, expanded
from meta_mb.core.seeds import stream
from meta_mb.core.settings import (
    AdaptationSettings,
    AdvantageSettings,
    AdviceSettings,
    LevelSettings,
    RunSettings,
    Section,
    setting,
)
from meta_mb.core.settings.step_limits import ENDLESS_STEPS, score_limits
from meta_mb.core.trust import check_trusted, remember_named
from meta_mb.environments import games
from meta_mb.environments.advice import advice_size
from meta_mb.environments.arguments import merged_arguments, parsed_arguments
from meta_mb.environments.environment import Environment
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.family import is_family
from meta_mb.environments.levels import LevelFactory
from meta_mb.environments.simulators import is_known_simulator
from meta_mb.environments.trials import Trials
from meta_mb.evaluation.loading import environment_of, load_trusted, not_stored, rebuilt_trainer
from meta_mb.policies.policy import SteppingPolicy
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.config_files import read_json
from meta_mb.runs.files import PathLike
from meta_mb.runs.fingerprints import fingerprints
from meta_mb.runs.record import component_names
from meta_mb.runs.snapshots import Snapshot
from meta_mb.stages.evaluators import (
    EvaluationProtocol,
    Evaluator,
    LimitedEvaluator,
    Scores,
)


@dataclass(frozen=True)
class Options(Section):
    """How a trained policy is tried out."""

    episodes: int | None = setting(None, "episodes to score", least=1)
    seed: int = setting(0, "seed of the tasks and episodes", least=0)
    stochastic: bool = setting(False, "act with exploration noise")
    adapt_steps: int | None = setting(None, "steps of adaptation", least=0)
    adapt_episodes: int | None = setting(None, "episodes for each gradient step", least=1)
    clear_state: bool = setting(False, "make a policy with memory forget after each episode")
    level: str | None = setting(None, "the level; none: the last")
    student: bool = setting(False, "try the student")
    advice: bool | None = setting(None, "let the teacher speak; none: except to the student")
    randomize: dict[str, Any] | None = setting(None, "ranges in place of the run's")
    change_at: int | None = setting(None, "the step at which each episode's task changes", least=1)
    steps: int = setting(50, "steps that a model predicts ahead", least=1)


class PolicyRunner:
    """A trained policy, and the run's environment with the user's changes.

    Attributes:
        open: Gives the environment, for a `with` block.
    """

    def __init__(
        self,
        snapshot: PathLike | TrainedPolicy,
        options: Options,
        env: str | EnvFactory | None,
        env_kwargs: Mapping[str, Any] | None,
        horizon: int | None,
        env_instances: int | None = None,
        trust: bool = False,
    ) -> None:
        self.trained = (
            snapshot if isinstance(snapshot, TrainedPolicy) else load_trusted(snapshot, trust)
        )
        self.options, self.rng = options, stream(options.seed, "evaluate")
        self._trust = trust
        stored = self._stored = self.trained.record.settings
        contents = self.contents = self.trained.contents
        given, is_same = parsed_arguments(env_kwargs), env is None or _is_same(env, stored["env"])
        self.source = env or environment_of(self.trained.record)
        arguments = merged_arguments(stored["env_kwargs"] if is_same else {}, given)
        self._is_length_given = horizon is not None
        # Another environment keeps its own time limit, and so does the run's if it did in training.
        self.fallback_horizon = stored["horizon"]
        if horizon is None and is_same and "max_episode_steps" not in given:
            horizon = stored["horizon"] if self.trained.policy.spec.is_horizon_imposed else None
        if env_instances is None:
            env_instances = self._most_copies(env, arguments)
        changes = {"env_kwargs": arguments, "horizon": horizon, "env_instances": env_instances}
        kept = {
            name: stored[name]
            for name in (
                "robot",
                "env_processes",
                "action_low",
                "action_high",
                "prior_bound",
                "preprocessing",
            )
        }
        if stored["offline"] and stored["env"] is None and games.is_atari(env):
            kept["preprocessing"] = "atari"
        self.prior = self.trained.parts.prior and self.trained.parts.prior.function
        if options.randomize is not None:
            kept["randomize"] = options.randomize
            changes["env_kwargs"] = _without(arguments, options.randomize.keys() - given.keys())
        elif is_same:
            kept["randomize"] = _without(stored["randomize"], given)
            has_levels = not options.change_at and kept["randomize"] == stored["randomize"]
            kept["num_levels"] = stored["num_levels"] if has_levels else None
        self.settings = RunSettings().merged(kept | changes)
        remember_named(
            {
                "env": env,
                "env_kwargs": given,
                "level": options.level,
                "randomize": options.randomize,
            }
        )
        if not trust:
            name = "the policy's run" if isinstance(snapshot, TrainedPolicy) else snapshot
            check_trusted(contents.to_json() | kept | changes | {"env": self.source}, name)
        expanded(self.settings.env_kwargs)  # says what is missing, and learns what never to show
        self.open: Callable[[], AbstractContextManager[Environment]] = lambda: Environment.of(
            self.source, self.settings, self.fallback_horizon, options.change_at, self.prior
        )
        method = self.trained.record.method
        if options.adapt_steps and contents.adaptation == "none":
            raise UserError(f"a policy trained by {method} does not adapt; leave out --adapt-steps")
        if options.adapt_episodes and contents.adaptation not in ("gradient", "fine-tuning"):
            raise UserError(f"{method} takes no gradient steps; leave out --adapt-episodes")
        if options.clear_state and contents.adaptation != "memory":
            raise UserError(
                f"--clear-state is for a policy that adapts by remembering, not for {method}"
            )
        if contents.levels and contents.advice:
            keeps_levels = "level" not in given and (is_same or stored["env"] is None)
            self._use_levels(
                contents.levels | ({} if keeps_levels else {"levels": ()}), contents.advice
            )
        elif options.level or options.student or options.advice is not None:
            raise UserError(
                f"levels, a student and advice are for a run on levels, not for {method}"
            )

    def _most_copies(self, env: str | EnvFactory | None, arguments: dict[str, Any]) -> int | None:
        """Any environment may be a robot, but a known simulator, or the run's as it was built."""
        record = self.trained.record
        if env is None or isinstance(env, str):
            is_own = env is None or _is_same(env, self._stored["env"])
        elif "env" in record.fingerprints:
            is_own = fingerprints(env=env).get("env") == record.fingerprints["env"]
        else:  # all lambdas have one name
            name = component_names(env=env)["env"]
            is_own = name == record.components.get("env") and not name.endswith(
                ("<lambda>", ".partial")
            )
        if is_known_simulator(self.source):
            return self._stored["env_instances"] if is_own else None
        is_changed = differing_arguments(arguments, self._stored["env_kwargs"])
        return self._stored["env_instances"] if is_own and not is_changed else 1

    def _use_levels(self, levels: dict[str, Any], advice: dict[str, Any]) -> None:
        """Put the levels in the environment's place, with their teacher if that is to speak."""
        options = self.options
        self.trained = trained = self.trained.student() if options.student else self.trained
        speaks = not trained.is_student if options.advice is None else options.advice
        self.source = LevelFactory(
            self.source,
            LevelSettings().merged(levels),
            AdviceSettings().merged(advice | ({} if speaks else {"teacher": "none"})),
            self.settings.horizon,
            options.level,
            advice_size(trained.policy.spec),
        )

    @property
    def steps(self) -> int | None:
        """The steps to adapt for, by default as in training. None if this is no meta-test."""
        is_asked = self.options.adapt_steps is not None or self.trained.adapted
        return self.options.adapt_steps if is_asked else self.contents.adapt_steps

    def tasks(
        self,
        env: Environment,
        named: PathLike | Sequence[Any] | None,
        count: int,
        is_scored: bool = False,
    ) -> list[Any] | None:
        """The named tasks, or the one that the policy was adapted to, or `count` new test tasks.

        None means the environment as it is, which draws a task for each episode. That suits a
        policy that neither adapts nor `is_scored`. A planner takes its rules from `env` hereafter.
        """
        env.use_history(self.trained.policy.spec.history)
        self.trained = self.trained.within(env.spec)
        seen = Trials(env, 1) if self.contents.adaptation == "memory" else env
        self.trained.policy.spec.check_matches(seen.spec)
        if named is None and (adapted := self.trained.adapted):
            if adapted["task"] is None or not is_family(env.first):
                return None
            named = [adapted["task"]]
        if named is None:
            by_task = is_scored and not self.contents.levels and not self.limits(env)[1]
            by_task = by_task or bool(self.options.change_at)
            drawn = (by_task or self.steps is not None) and is_family(env.first)
            return env.family().sample(count, self.rng, test=True) if drawn else None
        source, tasks = "tasks", named
        if isinstance(named, str | os.PathLike):
            source, tasks = os.fspath(named), read_json(Path(named))
        if not isinstance(tasks := as_json(tasks), list) or not tasks:
            raise UserError(f"{source} must be a JSON list of one or more tasks")
        tasks = env.family().native(tasks)
        env.family().check(tasks)
        return tasks

    def run(self, env: Environment, tasks: Sequence[Any] | None, episodes: int) -> Scores:
        """Adapt to each of the tasks, if there are `steps`, and score `episodes` after each."""
        test = self.evaluator(env, self.steps)
        params, deterministic = self.trained.params, not self.options.stochastic
        scores = test.run(params, tasks, self.steps or 0, episodes, self.rng, deterministic)
        warn_of_cut(scores.cut_at)
        return scores

    def limits(self, env: Environment, is_slow: bool = False) -> tuple[int | None, int | None]:
        """The most steps of an episode, and of all. What the user asked for is not limited."""
        is_slow = is_slow or bool(self.steps) or isinstance(self.trained.policy, SteppingPolicy)
        each, total = score_limits(env.spec, is_slow)
        is_whole = self._is_length_given and env.spec.horizon <= ENDLESS_STEPS
        return None if is_whole else each, None if self.options.episodes else total

    def adapted(self, tasks: PathLike | Sequence[Any] | None) -> TrainedPolicy:
        """The policy after the `steps` on the first of the tasks, or on a new one."""
        params, steps = self.trained.params, self.steps or 0
        with self.open() as environment:
            chosen = self.tasks(environment, tasks, 1)
            if steps:
                params = take(self.run(environment, chosen and chosen[:1], 1).adapted, 0)
        return self.trained.adapted_to(chosen[0] if chosen else None, steps, params)

    def evaluator(
        self, env: Environment, steps: int | None = None, is_slow: bool = False
    ) -> Evaluator:
        """The one that training scored the policy with, for so many steps."""
        kind, options = self.contents.adaptation, self.options
        parts: tuple[Any, Any] = (
            self._gradient_parts() if steps and kind == "gradient" else (None, None)
        )
        tuning = self._fine_tuning() if steps and kind == "fine-tuning" else None
        protocol = EvaluationProtocol(kind, steps, *parts, tuning)
        how = self.trained.policy, steps, options.adapt_episodes, options.clear_state
        limits = self.limits(env, is_slow)
        return LimitedEvaluator(lambda x: protocol.evaluator(x, *how), env, *limits)

    def _gradient_parts(self) -> tuple[Any, Any]:
        from meta_mb.meta_algos import Adaptation  # these load TensorFlow
        from meta_mb.samplers.processor import SampleProcessor

        adaptation, processor = self.own_part("adaptation"), self.own_part("processor")
        if adaptation is None:
            inner = AdaptationSettings().merged(self._stored["adaptation"])
            adaptation = Adaptation(self.trained.policy, inner)
        if processor is None:
            processor = SampleProcessor(AdvantageSettings().merged(self._stored["advantages"]))
        return adaptation, processor

    def _fine_tuning(self) -> Any:
        given, snapshot = self.trained.parts, self.trained.snapshot
        by_hand = snapshot.record.components.keys() & {"algo", "processor", "policy", "model"}
        if by_hand or ("trainer" in snapshot.record.components and not given.method):
            raise UserError(
                "fine-tuning builds the run's update again, and this run was built by hand. "
                "Make it a meta_mb.Method, or go on from it with init_from"
            )
        method = given.method or snapshot.record.method
        if not self._trust:
            own = {} if given.method else {"method": method}
            check_trusted(own | {"model": self._stored.get("model")}, "the policy's run")
        trainer = rebuilt_trainer(snapshot, method, given.networks, "update", {})
        if (tuning := trainer.evaluation().fine_tuning) is None:
            raise UserError(f"{snapshot.record.method} does not fine-tune; leave out --adapt-steps")
        return tuning

    def own_part(self, role: str, snapshot: Snapshot | None = None, **rules: Any) -> Any:
        """The `model`, `processor` or `adaptation`, as passed or as the run's method builds it.

        None if it is the stock one, which the stored settings describe.
        """
        given, snapshot = self.trained.parts, snapshot or self.trained.snapshot
        if part := getattr(given, role, None):
            return part
        if source := snapshot.record.components.get(role):
            raise not_stored(role, source)
        if role not in snapshot.contents.own_parts:
            return None
        if not (method := given.method) and "trainer" not in snapshot.record.components:
            method = snapshot.record.method
            if not self._trust:
                check_trusted({"method": method}, "the policy's run")
        trainer = rebuilt_trainer(snapshot, method, given.networks, role, rules)
        return getattr(trainer if role == "model" else trainer.evaluation(), role, None)


def warn_of_cut(cut_at: int | None) -> None:
    if cut_at:
        cure = "--horizon N runs them for up to N"
        warnings.warn(f"episodes were cut after {cut_at} steps; {cure}", stacklevel=1)


def _is_same(env: str | EnvFactory, stored: str | None) -> bool:
    """Whether the run's arguments are meant for `env`. An id may lack its module."""
    if not isinstance(env, str) or stored is None:
        return stored is None and not isinstance(env, str)
    return env in (stored, stored.rpartition(":")[2]) or stored == env.rpartition(":")[2]


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: x for name, x in values.items() if name not in names}
