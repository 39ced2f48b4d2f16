"""The one training loop. It alone owns the budget, the log, snapshots and signals."""

import contextlib
import math
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from meta_mb.core import MetaMBError, Metrics, RunError, Tree, UserError
from meta_mb.core.contents import Contents
from meta_mb.core.history import with_history
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.step_limits import is_ordinary
from meta_mb.core.stopping import obeying
from meta_mb.core.trajectories import RecordedSteps, Steps
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs import read_snapshot
from meta_mb.runs.episodes import as_batch, joined, read_episodes
from meta_mb.runs.files import writing
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.runs.recorder import Recorder
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.snapshots import Snapshot
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.trainers.callbacks import Callback, Progress
from meta_mb.trainers.checkpointer import Checkpointer, Throttled
from meta_mb.trainers.episode_notes import episode_notes
from meta_mb.trainers.final_score import score_once
from meta_mb.trainers.first_steps import FirstSteps
from meta_mb.trainers.metrics import Counters, MetricsAggregator, resident_memory
from meta_mb.trainers.videos import Videos
from meta_mb.workers.inline import InlineExecutor, Step
from meta_mb.workers.stage import InitialState

EVALUATE = "evaluate"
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
    def contents(self) -> Contents: ...


class Loop:
    """One stretch of a run: from its start or its newest snapshot, to its end or a signal.

    Args:
        restart: Gives the plan and the executor for another history, if the run may find its own.
    """

    def __init__(
        self,
        plan: Plan,
        executor: InlineExecutor,
        folder: RunFolder,
        stop: StopRequest,
        callbacks: Sequence[Callback] = (),
        restart: Callable[[int], tuple[Plan, InlineExecutor]] | None = None,
    ) -> None:
        self._plan, self._settings, self._executor = plan, plan.settings, executor
        self._folder, self._stop, self._callbacks = folder, stop, callbacks
        self._counters, self._metrics = Counters(), MetricsAggregator()
        self._recorder: Recorder | None = None
        self._is_last = self._has_new_record = False
        self._restart, self._first_steps = restart, None
        if folder.record.settings["history"] is None:
            if restart:
                self._first_steps = FirstSteps(keeps_all=bool(plan.sources))
            else:
                folder.write_record(folder.record.with_history(0, None))

    def run(self, quiet: bool) -> None:
        folder, settings = self._folder, self._settings
        # With ordinary episodes an iteration is always finished, so that a stop changes no result.
        with self._recording(), obeying(None if is_ordinary(self._plan.env.spec) else self._stop):
            table = self._restore_or_begin()
            videos = Videos(folder.path / "videos", self._plan.env)
            self._logger = logger = TabularLogger(folder, self._counters.iterations, table, quiet)
            first = None if self._counters.iterations else self._policy_snapshot()
            checkpointer = Checkpointer(folder, settings.snapshots, self._snapshot, first)
            with logger, videos, logger.watching(lambda: self._executor.working()):
                logger.say(_opening(folder, self._counters.n_timesteps, settings.total_steps))
                for note in self._plan.notes() + episode_notes(settings, self._plan.env.spec):
                    logger.say(note)
                try:
                    self._train(checkpointer, videos)
                    videos.finish()
                    self._conclude()
                except Exception as error:
                    self._note_failure(error, checkpointer)
                    raise

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        def add(steps: RecordedSteps) -> None:
            if self._recorder:
                self._recorder.add(steps)

        self._plan.env.recorder.sink = add if self._settings.record else None
        try:
            yield
        finally:
            self._plan.env.recorder.sink = None
            if self._recorder:
                with contextlib.suppress(MetaMBError):  # a journal can be read as it is
                    self._recorder.close()

    def _note_failure(self, error: Exception, checkpointer: Checkpointer) -> None:
        with contextlib.suppress(MetaMBError):
            self._logger.note(traceback.format_exc())
        # A run that is refused before its first row leaves its folder free for the corrected one.
        if self._counters.iterations or not isinstance(error, UserError):
            with contextlib.suppress(MetaMBError):
                checkpointer.rescue()
        if isinstance(error, RunError):
            error.folder = self._folder.path

    def _restore_or_begin(self) -> str:
        """Returns the snapshot's copy of the table."""
        folder = self._folder
        snapshot = read_snapshot(folder.latest) if folder.latest.exists() else None
        if snapshot and snapshot.counters["iterations"]:
            self._restore(snapshot)
        else:
            self._begin()
        if self._settings.record:
            env, count = self._plan.env, self._counters.recorded_files
            self._recorder = Recorder(folder.path, env.spec, count, env.may_be_robot)
        return snapshot.progress if snapshot else ""

    def _initialize(self) -> None:
        if any(vars(initial := self._plan.initial_state()).values()):
            self._executor.initialize(initial)

    def _begin(self) -> None:
        self._initialize()
        if self._settings.data:
            steps = read_episodes(Path(self._settings.data), self._plan.env.spec)
            self._counters.preloaded_steps = self._give(steps, is_given=True)

    def _restore(self, snapshot: Snapshot) -> None:
        folder = self._folder
        if not snapshot.resumable:
            raise UserError(f"{folder.latest} was saved without buffers, so it cannot be resumed")
        if self._first_steps and (found := snapshot.record.settings["history"]) is not None:
            self._use_history(found, snapshot.record.history_reason)  # params.json comes second
        folder.record.refuse_changes(snapshot.record, f"{folder.params} and {folder.latest}")
        folder.refuse_older(snapshot.counters["n_timesteps"])
        snapshot.spec.check_matches(self._plan.policy.spec)
        self._executor.restore(snapshot.arrays["executor"])
        if not snapshot.is_whole:  # such as a buffer's column, which a new stage does not have yet
            raise UserError(f"the snapshot {folder.latest} is damaged: it lacks some of its arrays")
        self._counters = Counters.from_json(snapshot.counters)
        if self._first_steps:
            self._first_steps.restore(snapshot.arrays["first_steps"])

    def _give(self, steps: Steps, is_given: bool = False) -> int:
        """Hand stored steps to the stages that learn from real data, and count them."""
        if self._first_steps:
            self._first_steps.add(as_batch(steps), is_given)
        self._executor.post(EPISODES, as_batch(with_history(self._plan.env.spec, steps)).to_tree())
        return len(steps["rewards"])

    def _catch_up(self) -> None:
        """Take in what was recorded after the snapshot, and learn from all given steps first."""
        plan, counters, executor = self._plan, self._counters, self._executor
        has_news = counters.preloaded_steps > 0 and not counters.iterations
        if self._recorder and plan.sources and (parts := self._recorder.take_strays()):
            self._metrics.real_steps += (steps := self._give(joined(parts)))
            for name in plan.sources:
                executor.stages[name].skip(len(parts), steps)
            has_news = has_news or counters.iterations > 0
        if not self._find_history() and has_news:
            self._learn()

    def _learn(self) -> None:
        plan = self._plan
        schedule = plan.schedule(self._counters.iterations)
        self._executor.follow([x for x in schedule if x not in plan.sources], self._listen)

    def _find_history(self) -> bool:
        """Once there are enough steps, choose it. True if learning has then begun again."""
        first = self._first_steps
        if not (first and first.are_enough) or self._stop.pending or self._executor.failure:
            return False
        length, reason = first.choice(self._plan.env.spec)
        if length:
            self._executor.drain(self._listen)
            if self._executor.failure:
                return False
        self._logger.say(f"Chose --history {length}: {reason}" + _AGAIN * (length > 0))
        self._use_history(length, reason)
        if length:
            self._initialize()
            for name in self._plan.sources:
                self._executor.stages[name].skip(first.batches, first.taken)
            if self._plan.sources:
                self._give(first.episodes())
                self._learn()
        return length > 0

    def _use_history(self, length: int, reason: str | None) -> None:
        if length and self._restart:
            self._plan, self._executor = self._restart(length)
        self._folder.record = self._folder.record.with_history(length, reason)
        self._first_steps, self._has_new_record = None, True

    def _train(self, checkpointer: Checkpointer, videos: Videos) -> None:
        counters, total, logger = self._counters, self._settings.total_steps, self._logger
        plotter = Throttled(logger.draw, time_fraction=0.01)
        origin = time.monotonic() - counters.time
        self._stop.check()
        self._is_last = counters.n_timesteps >= total
        if not self._is_last:
            self._catch_up()
        while not self._is_last:
            start = time.monotonic()
            self._iterate()
            self._find_history()
            failure = self._executor.failure
            stopping = self._stop.pending or failure is not None
            if stopping and not self._metrics.real_steps:  # a row would show nothing new
                checkpointer.save()
                self._end(failure)
            milestones, row = self._metrics.milestones, self._close_row(origin, start)
            progress = Progress(
                row,
                self._folder.path,
                lambda: TrainedPolicy(self._plan.policy, self._policy_snapshot()),
            )
            if error := self._call_back(progress):
                failure, stopping = failure or error, True
            self._is_last = progress.is_stopping or counters.n_timesteps >= total
            with writing(self._folder.outcome):  # the score of a run that has now gone on
                self._folder.outcome.unlink(missing_ok=True)
            logger.log(row)
            logger.log_workers({x: row[x] for x in ("Itr", "n_timesteps")}, self._executor.tables())
            best = -math.inf if counters.best_return is None else counters.best_return
            if is_best := row["AverageReturn"] > best:
                counters.best_return = row["AverageReturn"]
            for milestone in milestones:
                logger.say(milestone.news)
                checkpointer.keep(f"{milestone.name}.npz")
            is_urgent = stopping or self._is_last or bool(milestones) or self._has_new_record
            checkpointer.after(int(row["Itr"]), is_best, is_urgent)
            if self._has_new_record:
                self._folder.write_record(self._folder.record)
                self._has_new_record = False
            plotter.run(force=stopping)
            if stopping:
                self._end(failure)
            scenes = {f"{x.name}_{k}": scene for x in milestones for k, scene in x.scenes.items()}
            if self._settings.evaluation.video and "EvalReturn" in row:
                scenes[f"step_{counters.n_timesteps:09d}"] = {}
            if scenes:
                videos.start(progress.policy, scenes)

    def _call_back(self, progress: Progress) -> Exception | None:
        """A callback's error is returned, to be raised once the iteration is saved."""
        try:
            for callback in self._callbacks:
                callback(progress)
        except Exception as error:
            return error
        return None

    def _policy_snapshot(self) -> Snapshot:
        params = {name: np.array(x) for name, x in (self._executor.latest(POLICY) or {}).items()}
        return self._holding({"policy": params}, resumable=False)

    def _holding(self, arrays: Tree, resumable: bool, progress: str = "") -> Snapshot:
        known = self._folder.record, self._plan.policy.spec, self._plan.contents()
        return Snapshot(*known, self._counters.to_json(), arrays, resumable, progress=progress)

    def _end(self, failure: BaseException | None) -> None:
        self._stop.check()
        if failure:
            raise failure

    def _close_row(self, origin: float, start: float) -> Metrics:
        """Count the iteration that began at `start`, and give its row of the log."""
        counters, metrics, now = self._counters, self._metrics, time.monotonic()
        counters.n_timesteps += metrics.real_steps
        counters.time = now - origin
        counters.recorded_files = self._recorder.count if self._recorder else 0
        row = {
            "Itr": counters.iterations,
            "n_timesteps": counters.n_timesteps,
            "Time": counters.time,
            "ItrTime": now - start,
            "AverageReturn": math.nan,
            **metrics.row(),
            **({"PreloadedSteps": counters.preloaded_steps} if self._settings.data else {}),
            "MemoryMB": resident_memory() / 1e6,
        }
        counters.iterations += 1
        self._metrics = MetricsAggregator()
        return row

    def _iterate(self) -> None:
        """Do an iteration's work, and evaluate after the first and when that is due."""
        counters, evaluation = self._counters, self._settings.evaluation
        budget = self._settings.total_steps - counters.n_timesteps - self._metrics.real_steps
        schedule = list(self._plan.schedule(counters.iterations))
        self._executor.iterate(schedule, self._listen, budget, lambda: self._stop.pending)
        is_due = (
            counters.n_timesteps % evaluation.every + self._metrics.real_steps >= evaluation.every
        )
        if evaluation.episodes and (is_due or not counters.iterations):
            self._executor.request(EVALUATE, self._listen, lambda: self._stop.pending)

    def _listen(self, step: Step) -> None:
        self._metrics.add(step)
        if self._first_steps:
            for batch in step.report.real:
                self._first_steps.add(batch)
        if step.report.news:
            self._logger.say(step.report.news)
        if self._recorder and (report := step.report).real:
            for strays in self._recorder.commit(report.tickets, report.real_steps):
                self._metrics.real_steps += self._give(strays)

    def _snapshot(self) -> Snapshot:
        state = self._executor.state()
        if self._executor.failure and self._is_last:
            raise self._executor.failure  # with a lost learner's old state, it would seem finished
        arrays = {"policy": state["slots"][POLICY.name]["message"], "executor": state}
        arrays |= {"first_steps": self._first_steps.state()} if self._first_steps else {}
        return self._holding(arrays, True, self._logger.table)

    def _conclude(self) -> None:
        folder, episodes = self._folder, self._settings.final_episodes
        self._logger.draw()
        params, rng = self._executor.latest(POLICY), stream(self._settings.seed, "final")
        play = partial(self._executor.ask, EVALUATE, "score", params, episodes, rng)
        with obeying(self._stop):
            score_once(folder, self._logger, self._counters, self._settings, play)
        self._logger.say(f"Snapshot: {folder.latest}\nPlot: {folder.plot}")


def _opening(folder: RunFolder, steps: int, total: int) -> str:
    if steps >= total:
        return f"The run in {folder.path} has its {steps} real steps; raise --total-steps to go on"
    method, preset = folder.record.method, folder.record.preset
    what = f"{method} (preset {preset})" if preset else method
    return (
        f"{'Resuming' if steps else 'Training'} {what} in {folder.path}, up to {total} real steps"
    )
