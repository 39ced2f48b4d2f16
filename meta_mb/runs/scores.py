"""One score for each run: the final one, a logged value or a stored evaluation's."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.errors import missing_column
from meta_mb.runs.evaluations import ADAPT_STEPS, DEFAULT_NAME, RETURN, with_evaluations
from meta_mb.runs.groups import grouped_by_task, setting_named
from meta_mb.runs.outcome import warn_if_cut
from meta_mb.runs.results import Run, note_left_out

SCORE = "score"
LABELS = ("method", "env", "seed")


@dataclass(frozen=True)
class Measure:
    """What is read of each run.

    Attributes:
        column: Of the log, of the evaluation or of a file of scores. `score` is the final score.
        at: Real steps or, in an evaluation, steps of adaptation. None is the end.
        evaluation: The name of a stored one.
        also: Further columns.
    """

    column: str = SCORE
    at: int | None = None
    evaluation: str | None = None
    also: Sequence[str] = ()

    @property
    def logged(self) -> str:
        """The column that stands for the score where there is no final one."""
        default = RETURN if self.evaluation else "AverageReturn"
        return default if self.column == SCORE else self.column

    @property
    def is_final(self) -> bool:
        return self.column == SCORE and self.at is None and not self.evaluation

    def __str__(self) -> str:
        if self.is_final:
            return "the final policy's score"
        if not self.evaluation:
            when = "at the end" if self.at is None else f"after {self.at:,} real steps"
            return f"{self.logged} {when}"
        what = "the return" if self.logged == RETURN else self.logged
        where = "" if self.evaluation == DEFAULT_NAME else f" ({self.evaluation})"
        when = "" if self.at is None else f", at step {self.at} of adaptation"
        return f"{what} in evaluation{where}{when}"


def run_scores(
    runs: Sequence[Run], measure: Measure, by: Sequence[str] | None
) -> tuple[pd.DataFrame, Measure]:
    """The `LABELS`, `score` and further columns of each run that has a score, and what that is.

    Where no run has a final score, the last return stands in.
    """
    if measure.is_final and not any(run.outcome and run.outcome.score is not None for run in runs):
        measure = dataclasses.replace(measure, column=measure.logged)
    if measure.evaluation:
        runs = with_evaluations(runs, measure.evaluation)
        if measure.at is None:
            _warn_if_adapted_unequally(runs)
    rows, reasons = [], []
    by = by and [setting_named(runs, name) for name in by]
    for task, groups in grouped_by_task(_with_early_stops_pooled(runs), by).items():
        for method, group in groups.items():
            for run in group:
                row = {"method": method, "env": task, "seed": run.settings.get("seed")}
                try:
                    row[SCORE] = _score(run, measure)
                except UserError as error:
                    reasons.append(str(error))
                else:
                    rows.append(row | {x: _further(run, x, measure) for x in measure.also})
    note_left_out(reasons, bool(rows))
    return ordered(pd.DataFrame(rows)), measure


def ordered(scores: pd.DataFrame) -> pd.DataFrame:
    """With methods and tasks as categories, in the order in which they come."""
    labels = {x: [*map(str, scores[x])] for x in LABELS[:2]}
    scores = scores.assign(**{k: pd.Categorical(x, [*dict.fromkeys(x)]) for k, x in labels.items()})
    return scores.sort_values("seed", kind="stable", key=lambda x: pd.to_numeric(x, "coerce"))


def _with_early_stops_pooled(runs: Sequence[Run]) -> list[Run]:
    """Early stopping ends each seed at another step, and they are still one experiment."""
    stopped = [run.name for run in runs if run.outcome and run.outcome.stopped]
    if stopped:
        message = f"{len(stopped)} run(s) that a callback stopped early count like the others"
        warnings.warn(f"{message}, such as {stopped[0]}", stacklevel=1)
    return [
        run._replace(settings={k: x for k, x in run.settings.items() if k != "ended_at"})
        if run.name in stopped
        else run
        for run in runs
    ]


def _warn_if_adapted_unequally(runs: Sequence[Run]) -> None:
    steps = {len(run.progress) - 1: run.name for run in runs}
    if len(steps) > 1:
        (few, first), (many, second) = min(steps.items()), max(steps.items())
        warnings.warn(
            f"{first} is scored after {few} steps of adaptation, but {second} after {many}. "
            "`eval --adapt-steps` gives all the same number, and `table --at` picks one",
            stacklevel=1,
        )


def _score(run: Run, measure: Measure) -> float:
    if not measure.is_final:
        score = _logged(run, measure.logged, measure)
    elif run.outcome is None or run.outcome.score is None:
        raise UserError(f"{run.name} has no final score")
    else:
        warn_if_cut(run.outcome, run.name)
        score = run.outcome.score
    if not np.isfinite(score):
        raise UserError(f"the {measure.column} of {run.name} is {score}")
    return score


def _further(run: Run, column: str, measure: Measure) -> float:
    try:
        return _logged(run, column, measure)
    except UserError:
        return np.nan


def _logged(run: Run, column: str, measure: Measure) -> float:
    """Its last value, or that interpolated between the rows around `measure.at`."""
    table, clock = run.progress, ADAPT_STEPS if measure.evaluation else "n_timesteps"
    if (header := table.attrs.get("header")) and clock not in table:
        raise UserError(
            f"{run.name} is not a run's log, as it counts no steps; nor a file of scores, "
            "which has the columns method, env and score"
        )
    if header and column not in table:
        raise missing_column(run.name, column, header)
    if table.empty or (rows := table.dropna(subset=column)).empty:
        raise UserError(f"{run.name} has no value of {column} yet")
    if measure.at is None:
        if not measure.evaluation and run.is_unfinished:
            raise UserError(f"{run.name} has not finished; --at STEP compares runs on their way")
        return float(rows[column].iloc[-1])
    rows = rows.dropna(subset=clock).sort_values(clock, kind="stable")
    if not (first := rows[clock].min()) <= measure.at <= (last := rows[clock].max()):
        raise UserError(f"{run.name} has {column} only from {clock} {first:.0f} to {last:.0f}")
    return float(np.interp(measure.at, rows[clock], rows[column]))
