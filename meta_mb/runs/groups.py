"""Telling runs apart by their settings, so that only seeds of one experiment are averaged."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from meta_mb.core import UserError
from meta_mb.core.errors import suggest

if TYPE_CHECKING:
    from meta_mb.runs.results import Run  # which would load pandas for every sweep

_INCIDENTAL = ("seed", "final_episodes", "snapshots", "evaluation", "ray_address")
_PLACES = ("run", "folder")
# Returns have no mean across these, whatever the user groups by.
_TASK, _LENGTH = ("env", "env_kwargs", "horizon"), ("total_steps", "ended_at")


def differing(runs: Sequence[Run]) -> list[str]:
    """The settings whose values differ, or that only some runs of one method have."""
    methods = _partition(runs, lambda run: shown(run.settings.get("method"))).values()
    within = {name for part in methods for name in _unequal(part)}
    return [
        name
        for name in _unequal(runs)
        if name in within
        or name.split(".")[0] in ("method", "env_kwargs")
        or len({shown(run.settings[name]) for run in runs if name in run.settings}) > 1
    ]


def grouped(runs: Sequence[Run], by: Sequence[str] | None = None) -> dict[str, list[Run]]:
    """The runs by label: the seeds of each experiment, or those that agree in the named settings.

    No group mixes tasks or lengths of training, and none has one seed of an experiment twice.
    """
    return _labelled(_divided(runs, by))


def grouped_by_task(
    runs: Sequence[Run], by: Sequence[str] | None
) -> dict[str, dict[str, list[Run]]]:
    """Each task's groups. A setting that splits a method on any task is in its name on all."""
    parts = {task: _divided(own, by) for task, own in _by_task(runs).items()}
    names = defaultdict[Any, list[str]](list)
    for part in itertools.chain(*parts.values()):
        names[_value(part.runs[0], "method")] += part.names
    return {
        task: _labelled(x._replace(names=names[_value(x.runs[0], "method")]) for x in own)
        for task, own in parts.items()
    }


class _Part(NamedTuple):
    """Runs that belong together, and the settings that tell them from the others."""

    runs: Sequence[Run]
    names: list[str]


def _divided(runs: Sequence[Run], by: Sequence[str] | None) -> list[_Part]:
    leading = ["method"] if by is None else [setting_named(runs, name) for name in by]
    order = [*(x for x in leading if x in _PLACES), *_TASK, *leading]
    order += ["preset", *_LENGTH] if by is None else _LENGTH

    def rank(name: str) -> int:
        return next((n for n, x in enumerate(order) if x in (name, name.split(".")[0])), len(order))

    def divide(part: Sequence[Run], names: list[str]) -> Iterator[_Part]:
        """By one more setting at a time, so that labels stay short."""
        left = [*(x for x in leading if x in _PLACES and x not in names), *_unequal(part)]
        left = [x for x in left if rank(x) < len(order) or (by is None and not _is_incidental(x))]
        if not left:
            yield _Part(part, [*leading, *names])
            return
        name = min(left, key=rank)
        for each in _partition(part, lambda run: _value(run, name)).values():
            yield from divide(each, [*names, name])

    bare = [run for run in runs if by is None and run.settings.keys() == set(_PLACES)]
    rest = [run for run in runs if by is not None or run.settings.keys() != set(_PLACES)]
    return [*(divide(rest, []) if rest else ()), *(_Part([x], []) for x in bare)]


def _labelled(parts: Iterable[_Part]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for part, names in parts:
        label = _label(part[0], names) or part[0].name
        for repeat, group in _repeats(part).items():
            name = label + f", repeat {repeat}" * (repeat > 1)
            groups[f"{name} ({group[0].name})" if name in groups else name] = group
    return groups


def _by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs by their environment and, where they differ in those, its arguments and horizon."""
    tasks: dict[str, list[Run]] = {}
    for same_env in _partition(runs, lambda run: _value(run, "env")).values():
        names = ["env", *(x for x in _unequal(same_env) if x.split(".")[0] in _TASK)]
        tasks |= _partition(same_env, partial(_label, names=names))
    return tasks


def relabelled(known: Iterable[str], labels: Mapping[str, str] | None) -> dict[str, str]:
    """What to call each of the known labels. Those that the user has renamed come first."""
    known, labels = dict.fromkeys(known), labels or {}
    if not isinstance(labels, Mapping):
        raise UserError('labels must give new names by old ones, such as {"ppo": "PPO"}')
    for old in labels:
        check_known(old, known)
    return {old: str(labels.get(old, old)) for old in (*labels, *known)}


def check_known(label: str, known: Collection[str]) -> None:
    if label not in known:
        hint = suggest(str(label), known) or f" There is {'; '.join(known)}."
        raise UserError(f"nothing here is called {label}.{hint}")


def split(runs: Sequence[Run], names: Sequence[str]) -> dict[str, list[Run]]:
    """The runs by their values of some settings."""
    return _partition(runs, lambda run: _label(run, names) or run.name)


def setting_named(runs: Sequence[Run], name: str) -> str:
    """The name of one of the runs' settings, which the user may have spelt like its flag."""
    known = dict.fromkeys(key for run in runs for key in run.settings)
    for spelling in (name, name.replace("-", "_")):
        if spelling in known:
            return spelling
    raise UserError(f"none of these runs has a setting {name}.{suggest(name, known)}")


def shown(value: Any) -> str:
    """A setting's value as text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_incidental(name: str) -> bool:
    return name.split(".")[0] in (*_INCIDENTAL, *_PLACES)


def _value(run: Run, name: str) -> str | None:
    return json.dumps(run.settings[name]) if name in run.settings else None


def _unequal(runs: Sequence[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.settings if name not in _PLACES)
    return [name for name in names if len({_value(run, name) for run in runs}) > 1]


def _repeats(runs: Sequence[Run]) -> dict[int, list[Run]]:
    """A seed that an experiment has again is no independent sample: the nth joins group n."""
    seen = Counter[str]()

    def count(run: Run) -> int:
        own = {k: x for k, x in run.settings.items() if k == "seed" or not _is_incidental(k)}
        key = str(run.log) if own.get("seed") is None else json.dumps(own, sort_keys=True)
        seen[key] += 1
        return seen[key]

    return _partition(runs, count)


def _label(run: Run, names: Sequence[str]) -> str:
    if any(x.startswith("randomize.") for x in names):  # or other ranges would read as none
        names = [*names, *(x for x in run.settings if x.startswith("randomize."))]
    return ", ".join(
        f"{name}=" * (name not in ("method", "env", *_PLACES)) + shown(run.settings[name])
        for name in dict.fromkeys(names)
        if name in run.settings
    )


def _partition(runs: Sequence[Run], key: Callable[[Run], Any]) -> dict[Any, list[Run]]:
    parts = defaultdict(list)
    for run in runs:
        parts[key(run)].append(run)
    return dict(parts)
