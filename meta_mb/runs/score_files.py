"""Scores from elsewhere: a CSV file with a row for each run."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.errors import missing_column
from meta_mb.core.secrets import redacted
from meta_mb.runs.progress import spellings
from meta_mb.runs.scores import LABELS, SCORE, Measure
from meta_mb.runs.tables import header_of, read_table

_OTHER_NAMES = {
    "method": ("algorithm", "algo", "agent"),
    "env": ("environment", "env_id", "task", "game"),
    "step": ("steps", "timesteps", "n_timesteps", "checkpoint", "iteration", "epoch"),
}
_EXPECTED = (*LABELS, *_OTHER_NAMES["method"], *_OTHER_NAMES["env"])


def is_score_file(path: Path) -> bool:
    """Whether it is a table with a row for each run, and not one run's log."""
    header = header_of(path, _EXPECTED) if path.is_file() else []
    return all(_column(x, header) for x in LABELS[:2]) and not _column("Itr", header)


def read_score_file(path: Path, measure: Measure) -> pd.DataFrame:
    """Rows like those of `run_scores`. One with an empty score is left out, with a warning."""
    if measure.at is not None or measure.evaluation:
        raise UserError(f"{path} holds one score for each run, so it takes no --at or --evaluation")
    header = header_of(path, _EXPECTED)
    sources = {x: _column(x, header) for x in (*LABELS, *measure.also)}
    sources[SCORE] = _column(measure.column, header)
    labels = [sources[x] for x in LABELS]
    if sources[SCORE] is None:
        raise missing_column(path, measure.column, header)
    if names := [x for x in (SCORE, *measure.also) if sources[x] and sources[x] in labels]:
        raise UserError(f"in {path}, {sources[names[0]]} names the runs, so it has no mean")
    step = None if sources["seed"] else _column("step", header)
    table = read_table(path, _EXPECTED, lambda _: [*sources.values(), step], lambda _: labels)
    columns: dict[str, Any] = {k: table[x] if x else np.nan for k, x in sources.items()}
    scores = pd.DataFrame(columns)
    if scores[["method", "env"]].isna().any(axis=None):
        raise UserError(f"{path} has a row without a method or an env; name both in every row")
    if step and table[step].groupby([scores["method"], scores["env"]]).nunique().max() > 1:
        raise UserError(
            f"{path} has scores at several values of {step}, which would count as seeds; "
            "keep one row for each run, or add a column seed"
        )
    scores[["method", "env"]] = scores[["method", "env"]].map(redacted)
    scores["seed"] = pd.Series([*map(_seed, scores["seed"])], dtype=object)
    is_empty = ~np.isfinite(scores[SCORE])
    if is_empty.any():
        warnings.warn(f"{is_empty.sum()} row(s) of {path} have no {measure.column}", stacklevel=1)
    return scores[~is_empty]


def _seed(cell: Any) -> Any:
    """A whole number equals that seed of a run's. Other text is a name like any other."""
    number = re.fullmatch(r"(\d+)([.,]0*)?", str(cell))
    return int(number[1]) if number else cell


def _column(name: str, header: Sequence[str]) -> str | None:
    spelt = (spellings(x) for x in (name, *_OTHER_NAMES.get(name, ())))
    found = (x for pattern in spelt for x in header if re.fullmatch(pattern, x, re.IGNORECASE))
    return name if name in header else next(found, None)
