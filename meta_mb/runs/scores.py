"""One score for each run: the final one, a logged value, a stored evaluation or a file's row."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.core.secrets import redacted
from meta_mb.runs.evaluations import ADAPT_STEPS, RETURN, with_evaluations
from meta_mb.runs.groups import by_task, grouped
from meta_mb.runs.outcome import warn_if_cut
from meta_mb.runs.progress import spellings
from meta_mb.runs.results import Run
from meta_mb.runs.tables import header_of, read_table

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
        unit = "step(s) of adaptation" if self.evaluation else "real steps"
        when = "at the end" if self.at is None else f"after {self.at:,} {unit}"
        return f"{self.logged} {when}" + f" in the evaluation {self.evaluation}" * bool(
            self.evaluation
        )


def scores_of_runs(runs: Sequence[Run], measure: Measure, by: Sequence[str] | None) -> pd.DataFrame:
    """The `LABELS`, `score` and the further columns of each run that has a score."""
    if measure.evaluation:
        runs = with_evaluations(runs, measure.evaluation)
    rows, reasons = [], []
    for task, part in by_task(runs).items():
        for method, group in grouped(part, by).items():
            for run in group:
                labels = {"method": method, "env": task, "seed": run.settings.get("seed")}
                try:
                    score = {SCORE: _score(run, measure)}
                    rows.append(
                        labels | score | {x: _logged(run, x, measure) for x in measure.also}
                    )
                except UserError as error:
                    reasons.append(str(error))
    if not rows:
        raise UserError(reasons[0])
    if reasons:
        warnings.warn(f"{len(reasons)} run(s) left out: {reasons[0]}", stacklevel=1)
    return pd.DataFrame(rows)


def has_final_score(run: Run) -> bool:
    return run.outcome is not None and run.outcome.score is not None


def _score(run: Run, measure: Measure) -> float:
    if not measure.is_final:
        return _logged(run, measure.logged, measure)
    if run.outcome is None or run.outcome.score is None:
        raise UserError(f"{run.name} has no final score")
    warn_if_cut(run.outcome, run.name)
    if not np.isfinite(run.outcome.score):
        raise UserError(f"the score of {run.name} is {run.outcome.score}")
    return run.outcome.score


def _logged(run: Run, column: str, measure: Measure) -> float:
    """Its last value, or that interpolated between the rows around `measure.at`."""
    table, clock = run.progress, ADAPT_STEPS if measure.evaluation else "n_timesteps"
    header = table.attrs.get("header", ())
    for name in (column, *[clock] * (measure.at is not None)):
        if header and name not in table:
            hint = suggest(name, header) or f" It has {', '.join(header)}."
            raise UserError(f"{run.name} has no column {name}.{hint}")
    if table.empty or (rows := table[np.isfinite(table[column])]).empty:
        raise UserError(f"{run.name} has no value of {column} yet")
    if measure.at is None:
        total = 0 if run.outcome or measure.evaluation else run.settings.get("total_steps", 0)
        if isinstance(total, int) and clock in table and table[clock].max() < total:
            raise UserError(f"{run.name} has not finished; --at STEP compares runs on their way")
        return float(rows[column].iloc[-1])
    rows = rows.dropna(subset=clock).sort_values(clock, kind="stable")
    if not (first := rows[clock].min()) <= measure.at <= (last := rows[clock].max()):
        raise UserError(f"{run.name} has {column} only from {clock} {first:.0f} to {last:.0f}")
    return float(np.interp(measure.at, rows[clock], rows[column]))


def is_score_file(path: Path) -> bool:
    """Whether it is a table with a row for each run, and not one run's log."""
    header = header_of(path, LABELS) if path.is_file() else []
    return all(_column(x, header) for x in LABELS[:2]) and not _column("Itr", header)


def read_score_file(path: Path, measure: Measure) -> pd.DataFrame:
    """As `scores_of_runs`. A row with an empty score is left out, with a warning."""
    if measure.at is not None or measure.evaluation:
        raise UserError(f"{path} holds one score for each run, so it takes no --at or --evaluation")
    header, wanted = (
        header_of(path, LABELS),
        {SCORE: measure.column, **{x: x for x in measure.also}},
    )
    if not _column(measure.column, header):
        hint = suggest(measure.column, header) or f" It has {', '.join(filter(None, header))}."
        raise UserError(f"{path} has no column {measure.column}.{hint}")
    sources = {k: _column(x, header) for k, x in ({x: x for x in LABELS} | wanted).items()}
    names = [sources["method"], sources["env"]]
    table = read_table(path, LABELS, lambda _: sources.values(), lambda _: names)
    columns: dict[str, Any] = {k: table[x] if x else np.nan for k, x in sources.items()}
    scores = pd.DataFrame(columns)
    if scores[["method", "env"]].isna().any(axis=None):
        raise UserError(f"{path} has a row without a method or an env; name both in every row")
    scores[["method", "env"]] = scores[["method", "env"]].map(redacted)
    if left_out := int((is_empty := ~np.isfinite(scores[SCORE])).sum()):
        warnings.warn(f"{left_out} row(s) of {path} have no {measure.column}", stacklevel=1)
    return scores[~is_empty]


def _column(name: str, header: Sequence[str]) -> str | None:
    found = [x for x in header if re.fullmatch(spellings(name), x, re.IGNORECASE)]
    return name if name in header else next(iter(found), None)
