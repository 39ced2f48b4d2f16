"""Performance profiles: the fraction of a method's runs that score above each threshold."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.runs.aggregates import interval, performance_profile
from meta_mb.runs.curves import Curve
from meta_mb.runs.plots import Panel, Style, draw_curves
from meta_mb.runs.scores import SCORE

_THRESHOLDS, _RESAMPLES = 201, 1000


def profiles(scaled: pd.DataFrame) -> dict[str, Curve]:
    """Of the methods that have every task, from what `normalized` gave."""
    low, high = scaled[SCORE].min(), scaled[SCORE].max()
    margin = (high - low) / 50 or 0.5
    thresholds = np.linspace(low - margin, high + margin, _THRESHOLDS)
    fractions, curves = performance_profile(thresholds), {}
    for method, rows in scaled.groupby("method", observed=True):
        tasks = [x.to_numpy(float) for _, x in rows.groupby("env", observed=True)[SCORE]]
        if len(tasks) == scaled["env"].nunique():
            band = interval(fractions, tasks, _RESAMPLES)
            curves[str(method)] = Curve(thresholds, fractions(*tasks), band, len(rows))
    if not curves:
        raise UserError("no method has runs on every task, so there is no performance profile")
    return curves


def draw_profiles(path: Path, scaled: pd.DataFrame, names: Mapping[str, str]) -> None:
    lines = {names.get(method, method): x for method, x in profiles(scaled).items()}
    x = f"score τ ({scaled.attrs['name']})"
    panel = Panel("fraction of runs with a score above τ", lines, verbatim=lines)
    draw_curves(path, x, [panel], Style(size=(5.5, 3.6)))
