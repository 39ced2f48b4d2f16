"""One HTML page about some runs."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meta_mb.core import MetaMBError, UserError
from meta_mb.core.settings import Section, setting
from meta_mb.runs import page, plot
from meta_mb.runs.files import PathLike, check_output, replacing
from meta_mb.runs.groups import Run, differing, find_runs, grouped, shown
from meta_mb.runs.outcome import read_outcome
from meta_mb.runs.progress import column_for, read_table
from meta_mb.runs.summary import mean_and_deviation, rounded

Groups = Mapping[str, Sequence[Run]]

_CURVES = (("steps", "AverageReturn"), ("time", "AverageReturn"), ("steps", "EvalReturn"))
_FILMED_STEPS = 250


@dataclass(frozen=True)
class _Options(Section):
    videos: int = setting(6, "most videos", least=0)


def report(
    runs: PathLike | Iterable[PathLike],
    out: PathLike = "report.html",
    *,
    group_by: str | Sequence[str] | None = None,
    videos: int = 6,
    title: str = "meta-mb report",
) -> Path:
    """Write a page that needs no other file: scores, curves, the settings that differ, and videos.

    Args:
        runs, group_by: As for `plot`.
        videos: How many groups get a video of their first run. Filming builds its environment.
    """
    count, found = _Options().merged({"videos": videos}).videos, find_runs(runs)
    by = [group_by] if isinstance(group_by, str) else group_by
    if by and "env" in differing(found) and not {"env", "run"} & set(by):
        by = [*by, "env"]  # scores on different environments have no mean
    groups = grouped(found, by)
    check_output(Path(out), (".html", ".htm"))
    with tempfile.TemporaryDirectory() as scratch:
        parts = [
            *_scores(groups),
            *_curves(found, group_by, Path(scratch)),
            *_settings(found, groups),
            *_videos(dict(list(groups.items())[:count]), Path(scratch)),
        ]
    with replacing(Path(out)) as file:
        file.write(page.page(title, parts).encode(errors="replace"))
    return Path(out)


def _scores(groups: Groups) -> Iterator[str]:
    overview, details = [], []
    for label, group in groups.items():
        scores = []
        for run in group:
            outcome = read_outcome(run.log.parent) if "method" in run.settings else None
            score = [] if outcome is None or outcome.score is None else [outcome.score]
            seed, absent = shown(run.settings.get("seed", "")), "" if outcome else "not finished"
            is_ours = "method" in run.settings
            described = mean_and_deviation(score) or absent * is_ours
            details.append([run.name, seed, described, *_last_values(run)])
            scores += score
        overview.append([label, f"{len(scores)} of {len(group)}", mean_and_deviation(scores)])
    yield page.element("h2", "Final scores")
    yield page.element("p", "A score is the final policy's mean return without exploration noise.")
    yield page.table(["Group", "Runs scored", "Score ± deviation over runs"], overview)
    yield page.table(
        ["Run", "Seed", "Score", "Last AverageReturn", "Real steps", "Seconds"], details
    )


def _last_values(run: Run) -> Iterator[str]:
    table = read_table(run.log) if run.log.exists() else None
    for name in ("AverageReturn", "n_timesteps", "Time"):
        source = table and column_for(name, table.names)
        values = table[source] if table and source else np.zeros(0)
        last = values[np.isfinite(values)][-1:]
        yield "".join(rounded(x) if name == "AverageReturn" else f"{x:,.0f}" for x in last)


def _curves(runs: Sequence[Run], by: str | Sequence[str] | None, scratch: Path) -> Iterator[str]:
    yield page.element("h2", "Learning curves")
    yield page.element("p", "Means over each group's runs, with 95% bootstrap intervals.")
    paths = [run.log if run.log.exists() else run.log.parent for run in runs]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for x, y in _CURVES:
            try:
                drawn = plot(paths, x, y, scratch / "curves.png", group_by=by)
            except UserError as error:
                if (x, y) == _CURVES[0]:
                    raise
                warnings.warn(f"no curve of {y} against {x}: {error}", stacklevel=1)
            else:
                yield page.picture(drawn, f"{y} against {x}")
    for note in dict.fromkeys(str(x.message) for x in caught if x.category is UserWarning):
        yield page.element("p", f"Note: {note}")


def _settings(runs: Sequence[Run], groups: Groups) -> Iterator[str]:
    def values(group: Sequence[Run], name: str) -> str:
        return "; ".join(
            dict.fromkeys(shown(x.settings[name]) for x in group if name in x.settings)
        )

    rows = [[name, *(values(x, name) for x in groups.values())] for name in differing(runs)]
    yield page.element("h2", "Settings that differ")
    yield page.table(["Setting", *groups], rows) if rows else page.element("p", "None.")


def _videos(groups: Groups, scratch: Path) -> Iterator[str]:
    from meta_mb.api.playback import play  # this loads Gymnasium

    ours = {label: group[0] for label, group in groups.items() if "method" in group[0].settings}
    if ours:
        yield page.element("h2", "Videos")
    for label, run in ours.items():
        folder, path = run.log.parent, scratch / "episode.mp4"
        try:
            play(folder, video=path, horizon=min(run.settings.get("horizon") or 1, _FILMED_STEPS))
        except MetaMBError as error:
            if not (
                kept := [*folder.glob("policy.mp4"), *sorted(folder.glob("videos/step_*.mp4"))]
            ):
                yield page.element("p", f"No video of {run.name}: {error}")
                continue
            path = kept[-1]
        yield page.video(path, f"{label} ({run.name})")
