"""The figures of evaluations under other ranges than training's, and around a change of task."""

from collections.abc import Sequence
from pathlib import Path

from meta_mb.runs.comparison import curve_panels
from meta_mb.runs.evaluations import (
    RETURN,
    REWARD,
    STEP,
    TASK,
    UNCHANGED,
    stored_options,
    with_evaluations,
)
from meta_mb.runs.plots import Panel, draw_curves
from meta_mb.runs.results import Run

_WITHOUT = ", without change"


def draw_variation(
    runs: Sequence[Run], name: str, out: Path, by: Sequence[str] | None = None
) -> str | None:
    """Draw the figure that suits a stored evaluation, and say what it shows; None if none does."""
    options = stored_options(runs, name)
    if step := options.get("change_at"):
        panels, words = _around_change(runs, name, step, by), "Reward around a change of task"
    else:
        panels = [x for key in options.get("randomize", ()) for x in _along(runs, name, key, by)]
        words = "Return against each parameter; the range of training is shaded"
    if panels:
        draw_curves(out, STEP, panels, columns=min(3, len(panels)))
    return words if panels else None


def _along(runs: Sequence[Run], name: str, key: str, by: Sequence[str] | None) -> list[Panel]:
    """Nothing for what is no number, or has but one value."""
    found = with_evaluations(runs, name, x := f"{TASK}.{key}")
    if not any(x in run.progress and len(run.progress) > 1 for run in found):
        return []
    return [panel._replace(x=key) for panel in curve_panels(found, x, [RETURN], by)[0]]


def _around_change(
    runs: Sequence[Run], name: str, step: int, by: Sequence[str] | None
) -> list[Panel]:
    found = with_evaluations(runs, name, STEP)
    changed, unchanged = (curve_panels(found, STEP, [y], by)[0] for y in (REWARD, UNCHANGED))
    return [
        panel._replace(
            lines={**panel.lines, **{k + _WITHOUT: x for k, x in other.lines.items()}},
            dashed={k + _WITHOUT: k for k in other.lines},
            shaded=[(step, step)],
        )
        for panel, other in zip(changed, unchanged, strict=True)
    ]
