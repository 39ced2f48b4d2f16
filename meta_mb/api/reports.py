"""One HTML page about some runs."""

import shlex
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import MetaMBError, UserError
from meta_mb.core.secrets import WITHHELD, redacted, without_secrets
from meta_mb.core.settings import Section, setting
from meta_mb.core.settings.schema import dotted
from meta_mb.runs import page, read_snapshot
from meta_mb.runs.comparison import curve_panels, listed
from meta_mb.runs.evaluations import (
    ADAPT_STEPS,
    OF_LEVELS,
    RETURN,
    evaluation_names,
    with_evaluations,
)
from meta_mb.runs.files import PathLike, check_output, replacing
from meta_mb.runs.groups import differing, grouped, shown
from meta_mb.runs.normalization import normalized
from meta_mb.runs.outcome import warn_if_cut
from meta_mb.runs.plots import draw_curves
from meta_mb.runs.profiles import draw_profiles
from meta_mb.runs.results import Run, read_runs
from meta_mb.runs.robustness import draw_variation
from meta_mb.runs.score_table import TableOptions, summarized
from meta_mb.runs.scores import Measure, run_scores
from meta_mb.runs.summary import mean_and_std, rounded
from meta_mb.runs.table_formats import layout_of

Groups = Mapping[str, Sequence[Run]]

_COLUMNS = ("AverageReturn", "n_timesteps", "Time", "EvalReturn")
_CURVES = (
    ("n_timesteps", "AverageReturn"),
    ("Time", "AverageReturn"),
    ("n_timesteps", "EvalReturn"),
)
_FILMED_STEPS = 250
_ADDRESSES = ("data", "demos", "init_from", "ray_address")  # a colon in these names no module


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
        videos: How many groups get a video of their first run. Only known simulators are filmed.
    """
    count = _Options().merged({"videos": videos}).videos
    by = None if group_by is None else listed(group_by)
    found = read_runs(runs, _COLUMNS, folders_are_groups="folder" in (by or ()))
    groups = grouped(found, by)
    check_output(Path(out), (".html", ".htm"))
    with tempfile.TemporaryDirectory() as scratch:
        parts = [
            *_noted(_comparison(found, by, Path(scratch))),
            *_scores(groups),
            *_noted(_curves(found, by, Path(scratch))),
            *_settings(found, groups),
            *_videos(dict(list(groups.items())[:count]), Path(scratch)),
        ]
    with replacing(Path(out)) as file:
        file.write(page.page(title, parts).encode(errors="replace"))
    return Path(out)


def _noted(parts: Iterable[str]) -> Iterator[str]:
    """The parts, and then the warnings that making them gave."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        made = list(parts)
    yield from made
    for note in dict.fromkeys(str(x.message) for x in caught if x.category is UserWarning):
        yield page.element("p", f"Note: {note}")


def _comparison(runs: Sequence[Run], by: Sequence[str] | None, scratch: Path) -> Iterator[str]:
    """The table of scores with the performance profiles, and that of each stored evaluation."""
    stored = {name for run in runs for name in evaluation_names(run.log.parent)}
    for name in (None, *sorted(stored)):
        yield page.element("h2", f"The evaluation {name}" if name else "Scores")
        try:
            evaluated = with_evaluations(runs, name) if name else []
            also = [x for x in OF_LEVELS if any(x in run.progress for run in evaluated)]
            scores, measure = run_scores(runs, Measure(evaluation=name, also=also), by)
            scaled = normalized(scores, "min-max")
            layout = layout_of(summarized(scores, measure, TableOptions(), scaled))
            yield from (page.table(layout.header, layout.rows), page.element("p", layout.caption))
            if name and (words := draw_variation(runs, name, drawn := scratch / "varied.png", by)):
                yield from (page.image(drawn, words), page.element("p", f"{words}."))
            elif any(len(run.progress) > 1 for run in evaluated):
                yield _figure(evaluated, ADAPT_STEPS, RETURN, by, scratch)
            elif not name and len(scores) > 1:
                draw_profiles(drawn := scratch / "profiles.png", scaled, {})
                yield page.image(drawn, "Performance profiles")
        except UserError as error:
            warnings.warn(str(error), stacklevel=1)


def _scores(groups: Groups) -> Iterator[str]:
    details = []
    for label, group in groups.items():
        for run in group:
            warn_if_cut(run.outcome, run.name)
            score = [] if run.outcome is None or run.outcome.score is None else [run.outcome.score]
            is_going = "method" in run.settings and not run.outcome
            described = mean_and_std(score) or "not finished" * is_going
            seed = shown(run.settings.get("seed", ""))
            details.append([run.name, label, seed, described, *_last_values(run)])
    yield page.element("h2", "Runs")
    yield page.element("p", "A score is the final policy's mean return without exploration noise.")
    yield page.table(
        ["Run", "Group", "Seed", "Score", "Last AverageReturn", "Real steps", "Seconds"], details
    )


def _last_values(run: Run) -> Iterator[str]:
    for name in _COLUMNS[:3]:
        values = np.asarray(run.progress.get(name, ()), float)
        last = values[np.isfinite(values)][-1:]
        yield "".join(rounded(x) if name == "AverageReturn" else f"{x:,.0f}" for x in last)


def _curves(runs: Sequence[Run], by: Sequence[str] | None, scratch: Path) -> Iterator[str]:
    yield page.element("h2", "Learning curves")
    yield page.element("p", "Means over each group's runs, with 95% bootstrap intervals.")
    for x, y in _CURVES:
        try:
            yield _figure(runs, x, y, by, scratch)
        except UserError as error:
            if (x, y) == _CURVES[0]:
                raise
            warnings.warn(f"no curve of {y} against {x}: {error}", stacklevel=1)


def _figure(runs: Sequence[Run], x: str, y: str, by: Sequence[str] | None, scratch: Path) -> str:
    panels, width = curve_panels(runs, x, [y], by)
    draw_curves(drawn := scratch / "curves.png", x, panels, columns=width)
    return page.image(drawn, f"{y} against {x}")


def _settings(runs: Sequence[Run], groups: Groups) -> Iterator[str]:
    def values(group: Sequence[Run], name: str) -> str:
        return "; ".join(
            dict.fromkeys(shown(x.settings[name]) for x in group if name in x.settings)
        )

    rows = [[name, *(values(x, name) for x in groups.values())] for name in differing(runs)]
    yield page.element("h2", "Settings that differ")
    yield page.table(["Setting", *groups], rows) if rows else page.element("p", "None.")


def _videos(groups: Groups, scratch: Path) -> Iterator[str]:
    ours = {label: group[0] for label, group in groups.items() if "method" in group[0].settings}
    if ours:
        yield page.element("h2", "Videos")
    for label, run in ours.items():
        folder, path = run.log.parent, scratch / "episode.mp4"
        try:
            _film(run, path)
        except MetaMBError as error:
            stored = [*sorted(folder.glob("videos/*.mp4")), *folder.glob("policy.mp4")]
            if not stored:
                video = str(Path(run.name, "policy.mp4"))
                command = shlex.join(["meta-mb", "play", run.name, "--video", video])
                advice = (
                    f"`{command}` runs its environment, and makes one for the next report. "
                    "If a function built the environment, pass that to `meta_mb.play` as `env`."
                )
                yield page.element("p", redacted(f"No video of {run.name}: {error}. {advice}"))
                continue
            path = stored[-1]
        yield page.video(path, f"{label} ({run.name})")


def _film(run: Run, path: Path) -> None:
    from meta_mb.api.playback import play  # this loads Gymnasium

    _check_harmless({x: run.settings[x] for x in run.settings.keys() - {"run", "folder"}}, ())
    snapshot = read_snapshot(run.log.parent, only="policy/")
    stored = {"method": snapshot.record.method, **snapshot.record.settings}  # `play` goes by these
    levels = (snapshot.contents.levels or {}).get("levels", ())  # ids, or values of an argument
    for told in (stored, snapshot.contents.to_json()):
        _check_harmless(dotted(without_secrets(told | {"env": stored.get("env")})), levels)
    play(run.log.parent, video=path, horizon=min(snapshot.spec.horizon, _FILMED_STEPS))


def _check_harmless(settings: Mapping[str, Any], levels: Sequence[str]) -> None:
    """Refuse to film what may be hardware, or would import a module or need a secret."""
    import gymnasium as gym

    from meta_mb.environments.simulators import is_known_simulator

    if settings.get("env_instances") == 1:
        raise UserError("its environment exists only once, so it may be a robot")
    for env in [settings.get("env"), *(x for x in levels if str(x) in gym.registry)]:
        if not is_known_simulator(env):
            raise UserError(f"{env} is not a known simulator, so it may be a robot")
    for name, value in settings.items():
        if WITHHELD in shown(value) or "${" in shown(value):
            raise UserError(f"its {name} is a secret or an environment variable")
        if ":" in shown(value) and name not in _ADDRESSES:
            raise UserError(f"its {name} may name a module, and a report imports none")
