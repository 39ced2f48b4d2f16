"""Draws `docs/locomotion.png`: the evaluations that the rows of `METHOD-TASK-50k` keep."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import LOCOMOTION
from meta_mb.runs.aggregates import mean
from meta_mb.runs.curves import Curve, combined
from meta_mb.runs.plots import Panel, draw_curves

_HERE = Path(__file__).parent
_AXES = {"curve_steps": "real steps", "curve_seconds": "seconds on one core"}


def panel(env: str, x: str) -> Panel:
    curves = defaultdict(list)
    for path in sorted(_HERE.glob(f"results/*-{env.lower()}-50k.csv")):
        for row in csv.DictReader(path.read_text().splitlines()):
            places, returns = (np.array(row[name].split(), float) for name in (x, "curve_returns"))
            curves[row["method"]].append(Curve(places, returns))
    lines = {method: combined(seeds, mean) for method, seeds in curves.items()}
    return Panel("EvalReturn", lines, env, x=_AXES[x])


if __name__ == "__main__":
    panels = [panel(env, x) for env in LOCOMOTION for x in _AXES]
    draw_curves(_HERE.parent / "docs/locomotion.png", "", panels, columns=len(_AXES))
