"""The base of every method: it composes stages, and hands them to the one loop."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from meta_mb.core import Tree, UserError
from meta_mb.core.registry import find_method
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.footprint import check_memory
from meta_mb.core.trust import remember_named
from meta_mb.environments import Environment, Trials
from meta_mb.policies import Policy, build_policy
from meta_mb.runs import RunFolder, RunRecord
from meta_mb.runs.files import PathLike
from meta_mb.runs.fingerprints import fingerprints
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.text_log import logging_warnings
from meta_mb.stages import EvaluateStage, MetaTest, PlainTest
from meta_mb.trainers.by_hand import own_components, reconciled
from meta_mb.trainers.callbacks import Callback
from meta_mb.trainers.loop import EVALUATE, Loop
from meta_mb.workers import (
    Crew,
    FreeExecutor,
    InlineExecutor,
    LockstepExecutor,
    Stage,
    StageFactory,
)

Test = tuple[Callable[[Environment], MetaTest], int | None]
"""What builds the way to try a policy, and its steps of adaptation if it adapts to tasks."""


class Trainer(ABC):
    """Owns a run's budget, log, snapshots and signals. A subclass gives stages and a schedule.

    Args:
        env: The environment. The caller closes it.
        settings: By default, the method's preset for the environment.
        policy: In place of the policy that the settings describe. An `algo` brings its own.
        components: Whatever else the user passed to the subclass. A component's own settings
            take the place of its section in `settings`.
    """

    settings: Any
    method: ClassVar[str]
    source: ClassVar[str | None] = None
    """The stage that only gathers real data, if there is one. It lets the stages run freely."""

    def __init__(
        self,
        env: Environment,
        settings: RunSettings | None = None,
        policy: Policy | None = None,
        **components: Any,
    ) -> None:
        if algo := components.get("algo"):
            if policy not in (None, algo.policy):
                raise UserError("the algo was built on another policy than the one that was passed")
            policy = algo.policy
        parts = {"policy": policy, "adaptation": getattr(algo, "adaptation", None), **components}
        self.env = env
        settings = settings or find_method(self.method).defaults(
            env.spec, env_id=env.settings()["env"]
        )
        self.settings = reconciled(settings, env, parts)
        check_memory(self.settings, env.spec)
        self.policy = policy or self.build_policy()
        if self.source is None and (self.settings.data or self.settings.workers.data_workers > 1):
            raise UserError(
                f"{self.method} learns only from its current policy's steps, so it takes neither "
                "--data nor several data workers"
            )
        self._components = own_components(type(self), self.method, env, parts)

    @property
    def sources(self) -> list[str]:
        """The names of the `source` stage's copies, one for each data worker."""
        numbers = range(self.settings.workers.data_workers if self.source else 0)
        return [f"{self.source}-{n + 1}" if n else f"{self.source}" for n in numbers]

    def each_source(self, build: Callable[[int], Stage]) -> dict[str, StageFactory]:
        """Factories for the `sources`, given what builds the one with a number."""
        return {name: partial(build, number) for number, name in enumerate(self.sources)}

    @abstractmethod
    def stages(self) -> Mapping[str, StageFactory]:
        """A factory for each stage, by name. One stage must write the `POLICY` slot."""

    @abstractmethod
    def schedule(self, iteration: int) -> Iterable[str]:
        """The names of the stages to step, in order, in an iteration counted from 0."""

    def build_policy(self) -> Policy:
        """The policy, if the user passed none."""
        return build_policy(self.sampled_env().spec, self.settings.policy)

    def notes(self) -> list[str]:
        """What to tell the user as the run begins."""
        return []

    def given(self) -> Tree:
        """What the stages `inherit` as a new run begins, such as data from the user's files."""
        return {}

    def sampled_env(self) -> Environment | Trials:
        """The environment as the policy sees it."""
        return self.env

    def test(self) -> Test:
        """How the policy is evaluated."""
        return partial(PlainTest, policy=self.policy), None

    @logging_warnings()
    def train(
        self, out: PathLike | None = None, quiet: bool = False, callbacks: Sequence[Callback] = ()
    ) -> Path:
        """Start a run in the folder `out`, and return that folder when the run has ended."""
        self._check_is_inline()
        remember_named(self.settings.to_json())
        with RunFolder.create(out, self._record()) as folder, StopRequest(folder.path) as stop:
            return self.run(folder, stop, quiet, callbacks=callbacks)

    @logging_warnings()
    def resume(
        self, path: PathLike, quiet: bool = False, callbacks: Sequence[Callback] = ()
    ) -> Path:
        """Go on with a run that a trainer built like this one began, up to `total_steps`."""
        self._check_is_inline()
        with RunFolder.open(path) as folder, StopRequest(folder.path) as stop:
            record = self._record()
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
        crew: Crew | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> Path:
        """Train in an open folder, from its newest snapshot if it has one.

        With a `crew`, the stages run in its workers, and the environment must be the crew's.
        """
        with contextlib.closing(self._executor(crew)) as executor:
            Loop(self, executor, folder, stop, callbacks).run(quiet)
        return folder.path

    def _executor(self, crew: Crew | None) -> InlineExecutor:
        settings, stages = self.settings, dict(self.stages())
        is_shared = crew is None or settings.env_instances is not None
        evaluate = {EVALUATE: partial(EvaluateStage, self.env, *self.test(), settings, is_shared)}
        if crew is None:
            return InlineExecutor(stages | evaluate)
        first = self.source or next(iter(stages))
        beside_env: dict[str, Any] = {first: stages.pop(first), **(evaluate if is_shared else {})}
        workers = [crew.hire_first(beside_env, is_replaceable=bool(self.source))]
        workers += [
            crew.hire({name: x}, for_data=name in self.sources) for name, x in stages.items()
        ]
        workers += [] if is_shared else [crew.hire(evaluate, for_data=True)]
        if settings.runs_freely and self.sources:
            return FreeExecutor(workers, self.sources, [EVALUATE], settings.workers)
        return LockstepExecutor(workers)

    def _check_is_inline(self) -> None:
        if self.settings.executor != "inline":
            raise UserError(
                "a trainer that is built by hand runs inline. For workers, register it as a "
                "meta_mb.Method and call meta_mb.train"
            )

    def _record(self) -> RunRecord:
        hashes = fingerprints(env=self.env.factory)
        return RunRecord(self.method, self.settings.to_json(), self._components, None, hashes)
