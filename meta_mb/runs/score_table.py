"""Methods against tasks, with intervals over seeds."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.settings import Section, setting
from meta_mb.runs.aggregates import STATISTICS, interval, probability_of_improvement
from meta_mb.runs.comparison import listed
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.groups import check_known, relabelled
from meta_mb.runs.normalization import Normalization, normalized
from meta_mb.runs.plots import PLOT_FORMATS
from meta_mb.runs.profiles import draw_profiles
from meta_mb.runs.results import check_is_no_input, paths_of, read_runs
from meta_mb.runs.score_files import is_score_file, read_score_file
from meta_mb.runs.scores import LABELS, SCORE, Measure, ordered, run_scores
from meta_mb.runs.table_formats import IMPROVEMENT, TABLE_FORMATS, write_table


@dataclass(frozen=True)
class TableOptions(Section):
    statistic: Literal["mean", "iqm"] = setting("mean", "over seeds")
    at: int | None = setting(None, "the step at which runs are compared", least=0)
    baseline: str | None = setting(None, "the method that the others may improve on")
    lower_is_better: bool = setting(False, "a lower score is an improvement")
    each_seed: bool = setting(False, "list the seeds' scores")
    rows: Literal["methods", "tasks", "both"] = setting("methods", "what a written row stands for")
    digits: int | None = setting(None, "after the decimal point", least=0, most=12)


def table(
    *runs: PathLike | Iterable[PathLike],
    statistic: str = "mean",
    column: str = SCORE,
    at: int | None = None,
    evaluation: str | None = None,
    group_by: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    envs: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    baseline: str | None = None,
    lower_is_better: bool = False,
    aggregate: bool = True,
    normalize: Normalization = "min-max",
    each_seed: bool = False,
    also: str | Sequence[str] = (),
    out: PathLike | None = None,
    rows: str = "methods",
    digits: int | None = None,
    profile: PathLike | None = None,
) -> pd.DataFrame:
    """A row for each `method` and `env`: its `seeds`, and its `score` from `low` to `high`.

    That is a 95% stratified bootstrap interval. With several tasks, a method that has them all
    also gets a row whose `env` is `aggregate (NORMALISATION)`. `attrs["caption"]` says all this.

    Args:
        runs: As for `plot`; or CSV files with a row for each run, of `method`, `env` and `score`.
        statistic: `mean`, or `iqm` for the interquartile mean.
        column: A logged one, in place of the final score.
        at: Compare after so many real steps or, in an evaluation, steps of adaptation.
        evaluation: Take the scores that `evaluate_runs` has stored under this name.
        group_by: As for `plot`.
        methods, envs: Keep only these, in this order.
        labels: New names for methods and environments, by their old ones.
        baseline: A method. Adds the probability of `improvement` over it, and its interval.
        lower_is_better: Count a lower score as that improvement.
        aggregate: False leaves the aggregate out.
        normalize: For the aggregate. `min-max` maps each task's lowest run to 0 and its highest to
            1, and `none` leaves the scores. Or those two scores by task, as a dict or a file.
        each_seed: Add the list `by_seed`.
        also: Further columns, whose means are added.
        out: A `.md`, `.csv` or `.tex` file.
        rows: What a row of Markdown or LaTeX stands for: `methods`, `tasks`, or one of `both`.
        digits: After the decimal point there; by default as suits each task.
        profile: A `.png`, `.svg` or `.pdf` file for the performance profiles.
    """
    given = {"statistic": statistic, "at": at, "baseline": baseline, "rows": rows, "digits": digits}
    given |= {"lower_is_better": lower_is_better, "each_seed": each_seed}
    options, paths = TableOptions().merged(given), [x for each in runs for x in paths_of(each)]
    for path, formats in ((out, TABLE_FORMATS), (profile, PLOT_FORMATS)):
        if path is not None:
            check_output(Path(path), formats)
    if out is not None:
        check_is_no_input(Path(out), paths)
    measure = Measure(column, options.at, evaluation, [x for x in listed(also) if x != column])
    scores, what = _read(paths, measure, None if group_by is None else listed(group_by))
    names = relabelled([*scores["method"], *scores["env"]], labels)
    scores = _chosen(_chosen(scores, "method", methods, names), "env", envs, names)
    scaled = normalized(scores, normalize) if aggregate or profile else None
    result = summarized(scores, what, options, scaled if aggregate else None, names)
    if out is not None:
        write_table(Path(out), result)
    if profile is not None and scaled is not None:
        draw_profiles(Path(profile), scaled, names)
    return result


def summarized(
    scores: pd.DataFrame,
    measure: Measure | str,
    options: TableOptions,
    scaled: pd.DataFrame | None = None,
    names: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """What `table` returns, from a row for each run. Only the `scaled` scores are aggregated."""
    names, further = names or {}, [x for x in scores if x not in (*LABELS, SCORE)]
    tasks, methods = (list(scores[x].cat.categories) for x in ("env", "method"))
    baseline = None if options.baseline is None else _named(options.baseline, methods, names)
    parts = [(names.get(x, x), scores[scores["env"] == x], further) for x in tasks]
    if scaled is not None and len(tasks) > 1:
        parts.append((f"aggregate ({scaled.attrs['name']})", scaled, []))
    result = pd.DataFrame(
        {"method": names.get(method, method), "env": env} | entry
        for env, part, columns in parts
        for method, entry in _entries(part, options, baseline, columns)
    )
    if len(twice := result[result.duplicated(["method", "env"])]):
        raise UserError(
            f"the labels give {twice['method'].iloc[0]} twice on {twice['env'].iloc[0]}"
        )
    what = {"mean": "Mean", "iqm": "Interquartile mean (IQM)"}[options.statistic]
    spread = ", with its 95% stratified bootstrap interval" if result["low"].notna().any() else ""
    caption = [f"{what} over seeds of {measure}{spread}."]
    if scaled is not None and result["env"].nunique() > len(tasks):
        caption.append(scaled.attrs["caption"])
    if baseline is not None:
        better = "lower" if options.lower_is_better else "higher"
        rival = names.get(baseline, baseline)
        caption.append(f"P is the probability that a run scores {better} than one of {rival}.")
    result.attrs = {"caption": " ".join(caption), "rows": options.rows, "digits": options.digits}
    result.attrs |= {"methods": [names.get(x, x) for x in methods], "also": further}
    return result


def _read(
    paths: Sequence[Path], measure: Measure, by: Sequence[str] | None
) -> tuple[pd.DataFrame, Measure | str]:
    files = {x.resolve(): x for x in paths if is_score_file(x)}.values()
    parts, what = [read_score_file(x, measure) for x in files], f"the {measure.column}"
    if (others := [x for x in paths if not is_score_file(x)]) or not paths:
        columns = [measure.logged, *measure.also]
        runs = read_runs(others, columns, folders_are_groups="folder" in (by or ()))
        scores, used = run_scores(runs, measure, by)
        parts, what = [scores, *parts], str(used)
    if (scores := pd.concat(parts, ignore_index=True)).empty:
        raise UserError(f"{paths[0]} has no row with a {measure.column}")
    twice = scores[scores.duplicated([*LABELS]) & scores["seed"].notna()]
    if files and len(twice):
        method, env, seed = twice[[*LABELS]].iloc[0]
        raise UserError(f"{method} has seed {seed} twice on {env}; give each experiment a name")
    if absent := [x for x in measure.also if scores[x].isna().all()]:
        raise UserError(f"none of these runs has a value of {absent[0]}")
    return ordered(scores), what


def _named(asked: str, known: Sequence[str], names: Mapping[str, str]) -> str:
    """The method or task that the user means, by its own name or by its new one."""
    own = {names.get(x, x): x for x in known} | {x: x for x in known}
    check_known(asked, own)
    return own[asked]


def _chosen(
    scores: pd.DataFrame, column: str, asked: str | Sequence[str] | None, names: Mapping[str, str]
) -> pd.DataFrame:
    """The rows that have the values asked for. If none are, those that were renamed lead."""
    known = [*scores[column].cat.remove_unused_categories().cat.categories]
    order = [x for x in names if x in known and names[x] != x] + known
    if asked is not None:
        order = [_named(x, known, names) for x in listed(asked)]
    kept = scores[scores[column].isin(order)]
    kept = kept.assign(**{column: kept[column].cat.set_categories([*dict.fromkeys(order)])})
    return kept.assign(**{x: kept[x].cat.remove_unused_categories() for x in LABELS[:2]})


def _entries(
    scores: pd.DataFrame, options: TableOptions, baseline: str | None, further: Sequence[Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each method's, over all the tasks in `scores`. One that lacks any of them has none."""
    statistic, count = STATISTICS[options.statistic], scores["env"].nunique()
    by_method = {str(name): x for name, x in scores.groupby("method", observed=True)}
    strata = {
        k: [y.to_numpy(float) for _, y in x.groupby("env", observed=True)[SCORE]]
        for k, x in by_method.items()
    }
    if lacking := [name for name, tasks in strata.items() if len(tasks) < count]:
        warnings.warn(f"{'; '.join(lacking)}: no aggregate, for lack of some task", stacklevel=1)
    whole = {name: tasks for name, tasks in strata.items() if name not in lacking}
    for name, tasks in whole.items():
        low, high = interval(statistic, tasks)
        entry = {"seeds": min(map(len, tasks)), SCORE: float(statistic(*tasks))}
        entry |= {"low": float(low), "high": float(high)}
        if baseline is not None:
            values = [np.nan] * 3
            if name != baseline and baseline in whole:
                both = [-x if options.lower_is_better else x for x in (*tasks, *whole[baseline])]
                chance = probability_of_improvement
                values = [float(chance(*both)), *interval(chance, both, 2000)]
            entry |= dict(zip(IMPROVEMENT, values, strict=True))
        seeds = {"by_seed": tasks[0].tolist() if count == 1 else []} if options.each_seed else {}
        yield name, entry | seeds | {x: by_method[name][x].mean() for x in further}
