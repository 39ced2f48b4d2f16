"""The base of every method: it composes stages, and hands them to the one loop."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from meta_mb.algos import Algo
from meta_mb.baselines.linear import LinearBaseline
from meta_mb.core import EnvSpec, Method, UserError
from meta_mb.core.contents import Contents
from meta_mb.core.imports import import_object
from meta_mb.core.settings import PolicyRunSettings, RunSettings
from meta_mb.core.trajectories import Steps
from meta_mb.core.trust import remember_named
from meta_mb.datasets.reading import read_steps, unbounded
from meta_mb.dynamics import DynamicsModel
from meta_mb.dynamics.stock import STOCK_MODELS
from meta_mb.environments.environment import Environment
from meta_mb.meta_algos import Adaptation
from meta_mb.networks.network import Networks, checked_networks
from meta_mb.policies import Policy
from meta_mb.policies.latent import LatentPolicy
from meta_mb.policies.recurrent import RecurrentPolicy, build_policy
from meta_mb.runs.files import PathLike
from meta_mb.runs.fingerprints import fingerprints
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.record import RunRecord, component_names
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.text_log import logging_warnings
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.stages.estimate import EstimateStage
from meta_mb.stages.evaluate import EvaluateStage
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.trainers.callbacks import Callback
from meta_mb.trainers.loop import EVALUATE, Loop
from meta_mb.trainers.resolution import read_initial_state, resolved
from meta_mb.trainers.run_state import RunState
from meta_mb.workers import Stage, StageFactory
from meta_mb.workers.asynchronous import AsyncExecutor
from meta_mb.workers.inline import InlineExecutor
from meta_mb.workers.lockstep import LockstepExecutor
from meta_mb.workers.pool import WorkerPool
from meta_mb.workers.stage import InitialState


class Trainer(ABC):
    """Owns a run's budget, log, snapshots and signals. A subclass gives stages and a schedule.

    Args:
        env: The environment. The caller closes it.
        settings: By default, the method's preset for the environment.
        policy, model, processor, algo: In place of those that the settings describe. Their own
            settings replace the defaults in their sections. An `algo` brings its policy.
        networks: In place of the MLPs within the components that the trainer builds.

    Attributes:
        method: Gives a trainer that is built by hand its name and its default settings.
        components: Those that it has. Each is built by `build_NAME`, unless it was passed.
        source: The stage that only gathers real data, if any. With one, stages run asynchronously.
        wrapper: What users must wrap their environment in, if the policy sees more than that shows.
        can_do_without_rewards: Offline, it learns something of use from data that has none.
    """

    method: ClassVar[Method | None] = None
    components: ClassVar[tuple[str, ...]] = ("policy",)
    source: ClassVar[str | None] = None
    wrapper: ClassVar[str | None] = None
    can_do_without_rewards: ClassVar[bool] = False
    settings: RunSettings
    policy: Policy
    model: DynamicsModel
    processor: SampleProcessor
    algo: Algo

    def __init__(
        self,
        env: Environment,
        settings: RunSettings | None = None,
        policy: Policy | None = None,
        model: DynamicsModel | None = None,
        *,
        processor: SampleProcessor | None = None,
        algo: Algo | None = None,
        networks: Networks | None = None,
    ) -> None:
        if algo and policy not in (None, algo.policy):
            raise UserError("the algo was built on another policy than the one that was passed")
        policy = algo.policy if algo else policy
        model = model or getattr(policy, "model", None) or getattr(algo, "model", None)
        parts = {"policy": policy, "model": model, "processor": processor, "algo": algo}
        if unused := [x for x, part in parts.items() if part and x not in self.components]:
            raise UserError(f"a {type(self).__name__} takes no {unused[0]}")
        parts["adaptation"] = getattr(algo, "adaptation", None)
        if settings is None:
            if self.method is None:
                raise UserError(f"a {type(self).__name__} has no method, so it needs settings")
            settings = self.method.defaults(env.spec, env_id=env.settings()["env"])
        self.env, self._passed = env, {role: x for role, x in parts.items() if x is not None}
        self.settings = resolved(settings, env, self._passed)
        reuses_steps = self.source or self.settings.offline
        if not reuses_steps and (self.settings.data or self.settings.workers.data_workers > 1):
            raise UserError(
                "this method learns only from its current policy's steps, so it takes neither "
                "--data nor several data workers"
            )
        if self.wrapper and self.settings.history:
            raise UserError("this method's policy remembers by itself; leave out --history")
        self.networks = dataclasses.replace(checked_networks(networks or Networks()), used=set())
        for role in self.components:
            setattr(self, role, self._passed.get(role) or getattr(self, f"build_{role}")())
        self.networks.check_used()

    @abstractmethod
    def stages(self) -> Mapping[str, StageFactory]:
        """A factory for each stage, by name. One stage must write the `POLICY` slot."""

    @abstractmethod
    def schedule(self, iteration: int) -> Iterable[str]:
        """The names of the stages to step, in order, in an iteration counted from 0."""

    def build_policy(self) -> Policy:
        if not isinstance(self.settings, PolicyRunSettings):
            raise UserError(f"a {type(self).__name__} needs build_policy, or a section policy")
        return build_policy(self.policy_spec(), self.settings.policy, self.networks)

    def policy_spec(self) -> EnvSpec:
        """The environment as the policy sees it."""
        return self.env.spec

    def evaluation(self) -> EvaluationProtocol:
        """How the policy is scored, in training and later."""
        return EvaluationProtocol()

    def notes(self) -> list[str]:
        """What to tell the user as the run begins."""
        return []

    def initial_state(self) -> InitialState:
        """What the stages of a new run begin from."""
        settings = self.settings
        return read_initial_state(settings, self.policy) if settings.init_from else InitialState()

    def given_steps(self) -> Steps:
        """Those of `data`. Where they have no rewards, a known reward function gives them."""
        path, spec = Path(self.settings.data or ""), self.env.spec
        is_narrowed = self.settings.action_low or self.settings.action_high
        steps, has_rewards = read_steps(path, unbounded(spec) if is_narrowed else spec)
        if has_rewards:
            return steps
        named = getattr(getattr(self.settings, "model", None), "reward", "")
        model_spec = getattr(getattr(self, "model", None), "spec", spec)
        rule: Any = import_object(named) if ":" in named else model_spec.reward or spec.reward
        if rule:
            inputs = (steps[x] for x in ("observations", "actions", "next_observations"))
            return steps | {"rewards": np.asarray(rule(*inputs, np), np.float32)}
        if not (self.settings.offline and self.can_do_without_rewards):
            raise UserError(
                f"{path} has no rewards, and this method needs them. Import it with --reward, or "
                "name a function with --model.reward module:name"
            )
        return steps

    @property
    def sources(self) -> list[str]:
        """The names of the `source` stage's copies, one for each data worker."""
        numbers = range(
            self.settings.workers.data_workers if self.source and not self.settings.offline else 0
        )
        return [f"{self.source}-{n + 1}" if n else f"{self.source}" for n in numbers]

    def each_source(self, build: Callable[..., Stage]) -> dict[str, StageFactory]:
        """Factories for the `sources`, given what builds the one with a `number`."""
        return {name: partial(build, number=number) for number, name in enumerate(self.sources)}

    @logging_warnings()
    def train(
        self, out: PathLike | None = None, quiet: bool = False, callbacks: Sequence[Callback] = ()
    ) -> Path:
        """Start a run in the folder `out`, and return that folder when the run has ended."""
        record = self._record()
        remember_named(record.settings)
        with RunFolder.create(out, record) as folder, StopRequest(folder.path) as stop:
            return self.run(folder, stop, quiet, callbacks=callbacks)

    @logging_warnings()
    def resume(
        self, path: PathLike, quiet: bool = False, callbacks: Sequence[Callback] = ()
    ) -> Path:
        """Go on with a run that a trainer built like this one began, up to `total_steps`."""
        record = self._record()
        with RunFolder.open(path) as folder, StopRequest(folder.path) as stop:
            record.refuse_changes(folder.record, f"this trainer and {folder.params}")
            if missing := folder.record.components.keys() - record.components.keys():
                raise UserError(
                    f"the run was built with its own {', '.join(missing)}; pass it again"
                )
            folder.write_record(record)
            return self.run(folder, stop, quiet, callbacks=callbacks)

    def run(
        self,
        folder: RunFolder,
        stop: StopRequest,
        quiet: bool = False,
        pool: WorkerPool | None = None,
        callbacks: Sequence[Callback] = (),
        rebuild: Callable[[RunSettings], "Trainer"] | None = None,
    ) -> Path:
        """Train in an open folder, from its newest snapshot if it has one.

        With a `pool`, the stages run in its workers, and the environment must be the pool's.
        Only a run that can `rebuild` its trainer finds its history by itself.
        """

        def started(trainer: Trainer) -> tuple[Trainer, InlineExecutor]:
            return trainer, stack.enter_context(contextlib.closing(trainer._executor(pool)))

        def restart(history: int) -> tuple[Trainer, InlineExecutor]:
            assert rebuild is not None
            if pool:
                pool.release()
            return started(rebuild(self.settings.merged({"history": history})))

        with contextlib.ExitStack() as stack:
            may_restart = restart if rebuild and self.may_find_history() else None
            state = RunState(*started(self), folder, stop, may_restart)
            Loop(state, folder, stop, callbacks).run(quiet)
        return folder.path

    def contents(self) -> Contents:
        """What the run's snapshots say of their policy."""
        protocol, spec = self.evaluation(), self.env.spec.to_json()
        levels, advice = [x.to_json() for x in self.settings.levels() or ()] or (None, None)
        own_spec = None if spec == self.policy.spec.to_json() else spec
        adapting = protocol.kind, protocol.steps
        policy, own = self.policy.description(), self._own_parts(protocol)
        return Contents(policy, *adapting, levels, advice, self.wrapper, own_spec, own)

    def may_find_history(self) -> bool:
        """Not beside a memory, a context or repeated actions, nor for the user's own code."""
        contents, model = self.contents(), getattr(self, "model", None)
        remembers = isinstance(self.policy, RecurrentPolicy) or (model and model.memory_size)
        remembers = remembers or contents.adaptation == "context"
        is_own = not contents.policy or "model" in contents.own_parts or self.networks.encoder
        is_bound = self.wrapper or self.settings.init_from or self.env.spec.images
        repeats = isinstance(self.policy, LatentPolicy) and self.policy.settings.action_repeat > 1
        return not (remembers or repeats or is_own or is_bound)

    def _own_parts(self, protocol: EvaluationProtocol) -> list[str]:
        stock = {
            "model": (getattr(self, "model", None), STOCK_MODELS),
            "processor": (protocol.processor, (SampleProcessor,)),
            "adaptation": (protocol.adaptation, (Adaptation,)),
        }
        own = [role for role, (part, kinds) in stock.items() if part and type(part) not in kinds]
        if protocol.processor and type(protocol.processor.baseline) is not LinearBaseline:
            own.append("processor")
        return own

    def _executor(self, pool: WorkerPool | None) -> InlineExecutor:
        settings, stages = self.settings, dict(self.stages())
        is_shared = pool is None or settings.env_instances is not None
        protocol = self.evaluation()
        if not protocol.steps:  # its algorithm would bring TensorFlow into a robot's process
            protocol = dataclasses.replace(protocol, fine_tuning=None)
        parts = self.env, self.policy, protocol, settings, is_shared
        evaluate: dict[str, StageFactory] = {EVALUATE: partial(EvaluateStage, *parts)}
        if not self.env.exists:
            evaluate[EVALUATE] = partial(
                EstimateStage, getattr(self, "model", None), self.policy, settings
            )
        if pool is None:
            return InlineExecutor(stages | evaluate)
        first = self.source or next(iter(stages))
        beside_env: dict[str, Any] = {first: stages.pop(first), **(evaluate if is_shared else {})}
        workers = [pool.add_first(beside_env, is_replaceable=bool(self.source))]
        workers += [
            pool.add({name: x}, for_data=name in self.sources) for name, x in stages.items()
        ]
        workers += [] if is_shared else [pool.add(evaluate, for_data=True)]
        if settings.is_async and self.sources:
            return AsyncExecutor(workers, self.sources, [EVALUATE], settings.workers)
        return LockstepExecutor(workers)

    def _record(self) -> RunRecord:
        """That of a trainer which is built by hand. It names all that settings cannot rebuild."""
        if self.settings.executor != "inline":
            raise UserError(
                "a trainer that is built by hand runs inline. For workers, register it as a "
                "meta_mb.Method and call meta_mb.train"
            )
        method, settings, factory = self.method, self.settings.to_json(), self.env.factory
        settings["history"] = self.env.spec.history
        own = {role: x for role, x in self._passed.items() if not _follows_from(x, settings)}
        trainer = None if method and method.trainer_class() is type(self) else type(self)
        networks = self.networks.by_role()
        names = component_names(trainer=trainer, env=factory, **own, **networks)
        name = method.name if method else type(self).__name__
        return RunRecord(name, settings, names, None, fingerprints(env=factory, **networks))


def _follows_from(part: object, settings: Mapping[str, Any]) -> bool:
    """Whether a trainer would build this very component from the settings."""
    if isinstance(part, Policy) and (described := part.description()) and not described.networks:
        return all(settings.get(name) == section for name, section in described.settings.items())
    return type(part) is Adaptation
