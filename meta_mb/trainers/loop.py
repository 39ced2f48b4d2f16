"""The one training loop. It alone owns the budget, the log, snapshots and signals."""

import contextlib
import math
import time
import traceback
import warnings
from collections.abc import Sequence
from functools import partial

from meta_mb.core import MetaMBError, Metrics, RunError, UserError
from meta_mb.core.errors import suggest
from meta_mb.core.images import image_notes
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings, SnapshotSettings
from meta_mb.core.settings.step_limits import is_ordinary
from meta_mb.core.stopping import obeying
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.files import writing
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.snapshots import Snapshot
from meta_mb.stages.channels import POLICY
from meta_mb.trainers.callbacks import Callback, Progress
from meta_mb.trainers.checkpointer import Checkpointer, Throttled
from meta_mb.trainers.final_score import estimate_once, score_once
from meta_mb.trainers.metrics import MetricsAggregator, resident_memory
from meta_mb.trainers.notes import episode_notes, warm_up_notes
from meta_mb.trainers.run_state import RunState
from meta_mb.trainers.videos import Videos

EVALUATE = "evaluate"


class Loop:
    """One stretch of a run: from its start or its newest snapshot, to its end or a signal."""

    def __init__(
        self, state: RunState, folder: RunFolder, stop: StopRequest, callbacks: Sequence[Callback]
    ) -> None:
        self._state, self._settings = state, state.plan.settings
        self._folder, self._stop, self._callbacks = folder, stop, callbacks
        self._is_last = False

    def run(self, quiet: bool) -> None:
        state = self._state
        folder, settings = self._folder, self._settings
        # With ordinary episodes an iteration is always finished, so that a stop changes no result.
        with state.recording(), obeying(None if is_ordinary(state.plan.env.spec) else self._stop):
            table = state.restore_or_begin()
            videos = Videos(folder.path / "videos", state.plan.env)
            self._logger = logger = TabularLogger(folder, state.counters.iterations, table, quiet)
            first = None if state.counters.iterations else state.policy_snapshot()
            checkpointer = Checkpointer(folder, settings.snapshots, self._snapshot, first)
            state.say = logger.say
            with logger, videos, logger.watching(lambda: state.executor.working()):
                logger.say(_opening(folder, state.counters.n_timesteps, settings))
                spec = state.plan.env.spec
                notes = image_notes(spec.images) + state.plan.notes()
                for note in notes + episode_notes(settings, spec) + warm_up_notes(settings):
                    logger.say(note)
                try:
                    self._train(checkpointer, videos)
                    videos.finish()
                    self._conclude()
                except Exception as error:
                    self._note_failure(error, checkpointer)
                    raise

    def _note_failure(self, error: Exception, checkpointer: Checkpointer) -> None:
        with contextlib.suppress(MetaMBError):
            self._logger.note(traceback.format_exc())
        # A run that is refused before its first row leaves its folder free for the corrected one.
        if self._state.counters.iterations or not isinstance(error, UserError):
            with contextlib.suppress(MetaMBError):
                checkpointer.rescue()
        if isinstance(error, RunError):
            error.folder = self._folder.path

    def _train(self, checkpointer: Checkpointer, videos: Videos) -> None:
        state = self._state
        counters, total, logger = state.counters, self._settings.total_steps, self._logger
        plotter = Throttled(logger.draw, time_fraction=0.01, delay=30)
        origin = time.monotonic() - counters.time
        self._stop.check()
        self._is_last = counters.n_timesteps >= total
        if not self._is_last:
            state.catch_up()
        while not self._is_last:
            start = time.monotonic()
            self._iterate()
            state.find_history()
            failure = state.executor.failure
            stopping = self._stop.pending or failure is not None
            if stopping and not state.metrics.real_steps:  # a row would show nothing new
                checkpointer.save()
                self._end(failure)
            milestones, row = state.metrics.milestones, self._close_row(origin, start)
            progress = Progress(
                row,
                self._folder.path,
                lambda: TrainedPolicy(state.plan.policy, state.policy_snapshot()),
            )
            if error := self._call_back(progress):
                failure, stopping = failure or error, True
            self._is_last = progress.is_stopping or counters.n_timesteps >= total
            with writing(self._folder.outcome):  # the score of a run that has now gone on
                self._folder.outcome.unlink(missing_ok=True)
            logger.log(row)
            logger.log_workers({x: row[x] for x in ("Itr", "n_timesteps")}, state.executor.tables())
            is_best = counters.note_best(row, self._settings.snapshots)
            if (self._is_last or not row["Itr"]) and counters.best_value is None:
                _warn_if_absent(self._settings.snapshots, row)
            for milestone in milestones:
                logger.say(milestone.news)
                checkpointer.keep(f"{milestone.name}.npz")
            is_urgent = stopping or self._is_last or bool(milestones) or state.has_new_record
            checkpointer.after(int(row["Itr"]), is_best, is_urgent)
            if state.has_new_record:
                self._folder.write_record(self._folder.record)
                state.has_new_record = False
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

    def _end(self, failure: BaseException | None) -> None:
        self._stop.check()
        if failure:
            raise failure

    def _close_row(self, origin: float, start: float) -> Metrics:
        """Count the iteration that began at `start`, and give its row of the log."""
        counters, metrics, now = self._state.counters, self._state.metrics, time.monotonic()
        counters.n_timesteps += metrics.real_steps
        counters.time = now - origin
        counters.recorded_files = self._state.recorded_files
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
        self._state.metrics = MetricsAggregator()
        return row

    def _iterate(self) -> None:
        """Do an iteration's work, and evaluate after the first and when that is due."""
        state = self._state
        counters, evaluation = state.counters, self._settings.evaluation
        budget = self._settings.total_steps - counters.n_timesteps - state.metrics.real_steps
        schedule = list(state.plan.schedule(counters.iterations))
        state.executor.iterate(schedule, state.listen, budget, lambda: self._stop.pending)
        is_due = (
            counters.n_timesteps % evaluation.every + state.metrics.real_steps >= evaluation.every
        )
        if evaluation.episodes and (is_due or not counters.iterations):
            state.executor.request(EVALUATE, state.listen, lambda: self._stop.pending)

    def _snapshot(self) -> Snapshot:
        return self._state.snapshot(self._logger.table, self._is_last)

    def _conclude(self) -> None:
        folder, episodes = self._folder, self._settings.final_episodes
        self._logger.draw()
        if not self._state.plan.env.exists:
            estimate_once(
                folder,
                self._logger,
                self._state.counters,
                self._state.executor.step(EVALUATE).metrics,
            )
            self._logger.say(f"Snapshot: {folder.latest}\nPlot: {folder.plot}")
            return
        params, rng = self._state.executor.latest(POLICY), stream(self._settings.seed, "final")
        play = partial(self._state.executor.ask, EVALUATE, "score", params, episodes, rng)
        with obeying(self._stop):
            score_once(folder, self._logger, self._state.counters, self._settings, play)
        self._logger.say(f"Snapshot: {folder.latest}\nPlot: {folder.plot}")


def _warn_if_absent(settings: SnapshotSettings, row: Metrics) -> None:
    if settings.keeps_best and settings.metric not in row:
        hint = suggest(settings.metric, row)
        message = f"the log has no column {settings.metric} so far, so no snapshot is best.{hint}"
        warnings.warn(message, stacklevel=1)


def _opening(folder: RunFolder, steps: int, settings: RunSettings) -> str:
    total, unit = settings.total_steps, "offline updates" if settings.offline else "real steps"
    if steps >= total:
        return f"The run in {folder.path} has its {steps} {unit}; raise --total-steps to go on"
    method, preset = folder.record.method, folder.record.preset
    what = f"{method} (preset {preset})" if preset else method
    return f"{'Resuming' if steps else 'Training'} {what} in {folder.path}, up to {total} {unit}"
