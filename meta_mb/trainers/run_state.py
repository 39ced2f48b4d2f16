"""What a run has between two iterations: its stages, its counters and its real steps."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from meta_mb.core import MetaMBError, Tree, UserError
from meta_mb.core.contents import Contents
from meta_mb.core.history import with_history
from meta_mb.core.settings import RunSettings
from meta_mb.core.trajectories import RecordedSteps, Steps
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.runs import read_snapshot
from meta_mb.runs.episodes import as_batch, joined
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.recorder import Recorder
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.snapshots import Snapshot
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.trainers.first_steps import FirstSteps
from meta_mb.trainers.metrics import Counters, MetricsAggregator
from meta_mb.workers.inline import InlineExecutor, Step
from meta_mb.workers.stage import InitialState

_AGAIN = ". Learning begins again with it"


class Plan(Protocol):
    """What the loop needs of a `Trainer`."""

    @property
    def env(self) -> Environment: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def settings(self) -> RunSettings: ...
    @property
    def sources(self) -> list[str]: ...

    def schedule(self, iteration: int) -> Iterable[str]: ...

    def notes(self) -> list[str]: ...

    def initial_state(self) -> InitialState: ...
    def given_steps(self) -> Steps: ...
    def contents(self) -> Contents: ...


class RunState:
    """Begins or restores the stages, hands them stored steps, and takes snapshots of them.

    Args:
        restart: Gives the plan and the executor for another history, if the run may find its own.

    Attributes:
        metrics: Of the iteration under way.
        say: Tells the user something.
        has_new_record: The folder's record has changed, and is to be written after a snapshot.
    """

    say: Callable[[str], None]

    def __init__(
        self,
        plan: Plan,
        executor: InlineExecutor,
        folder: RunFolder,
        stop: StopRequest,
        restart: Callable[[int], tuple[Plan, InlineExecutor]] | None = None,
    ) -> None:
        self.plan, self.executor = plan, executor
        self._settings, self._folder, self._stop = plan.settings, folder, stop
        self.counters, self.metrics = Counters(), MetricsAggregator()
        self._recorder: Recorder | None = None
        self._restart, self._first_steps, self.has_new_record = restart, None, False
        if folder.record.settings["history"] is None:
            if restart:
                self._first_steps = FirstSteps(keeps_all=self._reuses_steps)
            else:
                folder.write_record(folder.record.with_history(0, None))

    @property
    def _reuses_steps(self) -> bool:
        """Whether the method can learn from steps that its current policy has not taken."""
        return bool(self.plan.sources) or self._settings.offline

    @property
    def recorded_files(self) -> int:
        return self._recorder.count if self._recorder else 0

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        def add(steps: RecordedSteps) -> None:
            if self._recorder:
                self._recorder.add(steps)

        self.plan.env.recorder.sink = add if self._settings.record else None
        try:
            yield
        finally:
            self.plan.env.recorder.sink = None
            if self._recorder:
                with contextlib.suppress(MetaMBError):  # a journal can be read as it is
                    self._recorder.close()

    def restore_or_begin(self) -> str:
        """Returns the snapshot's copy of the table."""
        folder = self._folder
        snapshot = read_snapshot(folder.latest) if folder.latest.exists() else None
        if snapshot and snapshot.counters["iterations"]:
            self._restore(snapshot)
        else:
            self._begin()
        if self._settings.record:
            env, count = self.plan.env, self.counters.recorded_files
            self._recorder = Recorder(folder.path, env.spec, count, env.may_be_robot)
        return snapshot.progress if snapshot else ""

    def catch_up(self) -> None:
        """Take in what was recorded after the snapshot, and learn from all given steps first."""
        plan, counters, executor = self.plan, self.counters, self.executor
        has_news = counters.preloaded_steps > 0 and not counters.iterations
        if self._recorder and plan.sources and (parts := self._recorder.take_strays()):
            self.metrics.real_steps += (steps := self._give(plan.env.as_chosen(joined(parts))))
            for name in plan.sources:
                executor.stages[name].skip(len(parts), steps)
            has_news = has_news or counters.iterations > 0
        if not self.find_history() and has_news:
            self._learn()

    def find_history(self) -> bool:
        """Once there are enough steps, choose it. True if learning has then begun again."""
        first = self._first_steps
        if not (first and first.are_enough) or self._stop.pending or self.executor.failure:
            return False
        length, reason = first.choice(self.plan.env.spec)
        is_over = self.counters.n_timesteps + self.metrics.real_steps >= self._settings.total_steps
        if length and is_over and not self._reuses_steps:  # a new policy would stay untrained
            self.say(f"--history {length} would help: {reason}. A resumed run begins again with it")
            return False
        if length:
            self.executor.drain(self.listen)
            if self.executor.failure:
                return False
        self.say(f"Chose --history {length}: {reason}" + _AGAIN * (length > 0))
        self._use_history(length, reason)
        if length:
            self._initialize()
            for name in self.plan.sources:
                self.executor.stages[name].skip(first.batches, first.taken)
            if self._reuses_steps:
                self._give(first.episodes())
                self._learn()
        return length > 0

    def listen(self, step: Step) -> None:
        self.metrics.add(step)
        if self._first_steps:
            for batch in step.report.real:
                self._first_steps.add(batch)
        if step.report.news:
            self.say(step.report.news)
        if self._recorder and (report := step.report).real:
            for strays in self._recorder.commit(report.tickets, report.real_steps):
                self.metrics.real_steps += self._give(self.plan.env.as_chosen(strays))

    def policy_snapshot(self) -> Snapshot:
        params = {name: np.array(x) for name, x in (self.executor.latest(POLICY) or {}).items()}
        return self._holding({"policy": params}, resumable=False)

    def snapshot(self, table: str, is_last: bool) -> Snapshot:
        state = self.executor.state()
        if self.executor.failure and is_last:
            raise self.executor.failure  # with a lost learner's old state, it would seem finished
        arrays = {"policy": state["slots"][POLICY.name]["message"], "executor": state}
        arrays |= {"first_steps": self._first_steps.state()} if self._first_steps else {}
        return self._holding(arrays, True, table)

    def _initialize(self) -> None:
        if any(vars(initial := self.plan.initial_state()).values()):
            self.executor.initialize(initial)

    def _begin(self) -> None:
        self._initialize()
        if self._settings.data:
            steps = self.plan.env.as_chosen(self.plan.given_steps())
            self.counters.preloaded_steps = self._give(steps, is_given=True)

    def _restore(self, snapshot: Snapshot) -> None:
        folder = self._folder
        if not snapshot.resumable:
            raise UserError(f"{folder.latest} was saved without buffers, so it cannot be resumed")
        if self._first_steps and (found := snapshot.record.settings["history"]) is not None:
            self._use_history(found, snapshot.record.history_reason)  # params.json comes second
        folder.record.refuse_changes(snapshot.record, f"{folder.params} and {folder.latest}")
        folder.refuse_older(snapshot.counters["n_timesteps"])
        snapshot.spec.check_matches(self.plan.policy.spec)
        self.executor.restore(snapshot.arrays["executor"])
        if not snapshot.is_whole:  # such as a buffer's column, which a new stage does not have yet
            raise UserError(f"the snapshot {folder.latest} is damaged: it lacks some of its arrays")
        self.counters = Counters.from_json(snapshot.counters)
        if self._first_steps:
            self._first_steps.restore(snapshot.arrays["first_steps"])

    def _give(self, steps: Steps, is_given: bool = False) -> int:
        """Hand stored steps to the stages that learn from real data, and count them."""
        if self._first_steps:
            self._first_steps.add(as_batch(steps), is_given)
        self.executor.post(EPISODES, as_batch(with_history(self.plan.env.spec, steps)).to_tree())
        return len(steps["rewards"])

    def _learn(self) -> None:
        plan = self.plan
        if self._settings.offline:  # its iterations do nothing else
            return
        schedule = plan.schedule(self.counters.iterations)
        self.executor.follow([x for x in schedule if x not in plan.sources], self.listen)

    def _use_history(self, length: int, reason: str | None) -> None:
        if length and self._restart:
            self.plan, self.executor = self._restart(length)
        self._folder.record = self._folder.record.with_history(length, reason)
        self._first_steps, self.has_new_record = None, True

    def _holding(self, arrays: Tree, resumable: bool, progress: str = "") -> Snapshot:
        known = self._folder.record, self.plan.policy.spec, self.plan.contents()
        return Snapshot(*known, self.counters.to_json(), arrays, resumable, progress=progress)
