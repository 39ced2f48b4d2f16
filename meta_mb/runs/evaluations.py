"""`evaluations/NAME.json`: what `meta-mb eval` has found of a run, kept beside it."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.secrets import without_secrets
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.schema import dotted
from meta_mb.runs.config_files import read_json
from meta_mb.runs.files import check_output, replacing
from meta_mb.runs.results import Run, note_left_out
from meta_mb_envs.model_fields import spellings

DEFAULT_NAME, ADAPT_STEPS, RETURN, TASK = "default", "adapt_steps", "mean_return", "task"
STEP, REWARD, UNCHANGED = "step", "reward", "reward_without_change"
OF_LEVELS = "train_return", "generalization_gap"
_FOLDER, _TASK_OPTIONS = "evaluations", ("env", "env_kwargs", "horizon")


def evaluation_file(run: Path, name: str) -> Path:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.=+-]{0,99}", name):
        raise UserError(f"an evaluation's name is letters, digits and . = + - _, unlike {name!r}")
    return run / _FOLDER / f"{name}.json"


def evaluation_names(run: Path) -> list[str]:
    return sorted(x.stem for x in (run / _FOLDER).glob("*.json"))


def write_evaluation(
    path: Path, result: Mapping[str, Any], options: Mapping[str, Any], n_timesteps: int
) -> None:
    """With the `options` that were given, and the real steps of the policy that was scored."""
    stored = {"n_timesteps": n_timesteps, "options": without_secrets(options), **result}
    check_output(path, (".json",))
    with replacing(path) as file:
        file.write(json.dumps(stored).encode() + b"\n")


def stored_options(runs: Sequence[Run], name: str) -> dict[str, Any]:
    """Those of the first run that has this evaluation."""
    files = [x for run in runs if (x := evaluation_file(run.log.parent, name)).is_file()]
    stored = read_json(files[0]) if files else None
    options = stored.get("options") if isinstance(stored, dict) else None
    return options if isinstance(options, dict) else {}


def default_name(options: Mapping[str, Any]) -> str:
    """That of an evaluation with these options, unless the user names it."""
    if options.get("change_at"):
        return "task-change"
    if (ranges := options.get("randomize")) is None:
        return DEFAULT_NAME
    return "robustness" if RunSettings().merged({"randomize": ranges}).randomize else "nominal"


def training_ranges(runs: Sequence[Run], parameter: str) -> list[tuple[float, float]]:
    """The ranges of `task.NAME` over which the runs were randomised."""
    keys = [f"randomize.{x}" for x in spellings(parameter.removeprefix(f"{TASK}."))]
    forms = "", ".choices", ".range"
    given = [run.settings.get(key + x) for run in runs for key in keys for x in forms]
    values = [[*_numbers(x, "").values()] for x in given]
    return sorted({(min(x), max(x)) for x in values if x})


def with_evaluations(runs: Sequence[Run], name: str, parameter: str | None = None) -> list[Run]:
    """The finished runs that have this evaluation, with its results in place of their logs.

    There is a row for each step of adaptation or, after the last, for each value of the tasks'
    `parameter`. Given `step` as that, it is each step of the episodes whose task changed.
    """
    found, reasons, asked, ranges = [], [], dict[str, Run](), set()
    for run in runs:
        if not (path := evaluation_file(run.log.parent, name)).is_file():
            others = ", ".join(evaluation_names(run.log.parent))
            only = f", only {others}" if others else ""
            reasons.append(f"{run.name} has no evaluation {name}{only}")
            continue
        if run.is_unfinished:
            reasons.append(f"{run.name} has not finished")
            continue
        try:
            stored = read_json(path)
            options, steps = dotted(stored["options"]), int(stored["n_timesteps"])
            table = _table(stored, parameter)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path} is damaged; `meta-mb eval` writes it again") from error
        if pd.Series(run.progress.get("n_timesteps"), dtype=float).max() > steps:
            reasons.append(f"{run.name} has trained on since its evaluation {name}")
            continue
        if cut_at := stored.get("cut_at"):
            cut = f"episodes that were cut after {cut_at} steps"
            warnings.warn(f"the evaluation of {run.name} is of {cut}", stacklevel=1)
        table.attrs["header"] = [*table.columns]
        found.append(run._replace(settings=_as_evaluated(run.settings, options), progress=table))
        asked.setdefault(json.dumps(options, sort_keys=True), run)
        if "change_at" in options and not stored["options"].keys() & {"randomize", "tasks"}:
            ranges.add(str({k: x for k, x in run.settings.items() if k.startswith("randomize.")}))
    note_left_out(reasons, bool(found), ". Run `meta-mb eval FOLDER` once they have finished")
    if len(asked) > 1:
        first, second, *_ = (f"{run.name} with {options}" for options, run in asked.items())
        warnings.warn(f"runs were evaluated differently: {first}, but {second}", stacklevel=1)
    if len(ranges) > 1:
        warnings.warn(
            "each run met changes within its own ranges of training, which differ; to compare "
            "them, give eval one --randomize for all",
            stacklevel=1,
        )
    return found


def _as_evaluated(settings: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The task is the one that was scored on. That of training becomes a setting like any other."""
    changed = {k: x for k, x in options.items() if k.partition(".")[0] in _TASK_OPTIONS}
    kept = dict(settings)
    for key in [x for x in settings if x.partition(".")[0] in _TASK_OPTIONS]:
        if key in changed or changed.get("env", settings.get("env")) != settings.get("env"):
            kept[f"trained.{key}"] = kept.pop(key)
    return kept | changed | {f"eval.{k}": x for k, x in options.items() if k not in changed}


def _table(stored: Mapping[str, Any], parameter: str | None) -> pd.DataFrame:
    if parameter != STEP:
        return _by_task(stored, parameter) if parameter else _by_step(stored)
    rewards = {REWARD: "rewards_by_step", UNCHANGED: "rewards_without_change"}
    table = pd.DataFrame({name: stored[key] for name, key in rewards.items() if key in stored})
    return table.assign(**{STEP: table.index}) if len(table) else pd.DataFrame({RETURN: []})


def _by_step(stored: Mapping[str, Any]) -> pd.DataFrame:
    returns = stored.get("returns_by_step", [stored[RETURN]])
    columns = {ADAPT_STEPS: range(len(returns)), RETURN: returns}
    if "success_rate" in stored:
        columns["success_rate"] = stored.get("success_by_step", [stored["success_rate"]])
    columns |= {x: stored[x] for x in OF_LEVELS if x in stored}
    return pd.DataFrame(columns, dtype=float)


def _by_task(stored: Mapping[str, Any], parameter: str) -> pd.DataFrame:
    """Each number in a task is a column: `task`, `task.mass` or `task.goal.0`."""
    returns = stored.get("returns_by_task", [])
    tasks = [_numbers(task, TASK) for task in stored.get("tasks", [])]
    rows = [task | {RETURN: each[-1]} for task, each in zip(tasks, returns, strict=True)]
    table = pd.DataFrame(rows or {RETURN: []}, dtype=float)
    return table.groupby(parameter, as_index=False).mean() if parameter in table else table


def _numbers(value: Any, name: str) -> dict[str, float]:
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: x for key, part in parts for k, x in _numbers(part, f"{name}.{key}").items()}
    return {name: value} if isinstance(value, int | float) else {}
