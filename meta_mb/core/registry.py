"""The methods by name: those in the folders of `meta_mb.methods`, and other packages'."""

import importlib
import pkgutil
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import metadata
from pathlib import Path

from meta_mb.core.errors import UserError, describe, suggest
from meta_mb.core.imports import import_object
from meta_mb.core.method import Method
from meta_mb.core.spec import EnvSpec

ENTRY_POINT_GROUP = "meta_mb.methods"
_PACKAGE, _FOLDER = "meta_mb.methods", Path(__file__).parent.parent / "methods"


class _Registry(Mapping[str, Method]):
    """Fills itself on first use. Another package's method is imported only when it is asked for."""

    def __getitem__(self, name: str) -> Method:
        if name in self.own:
            return self.own[name]
        entry_point = self._entry_points[name]
        try:
            return _checked(entry_point.load(), entry_point.value)
        except Exception as error:
            raise UserError(f"cannot load the method {name}: {describe(error)}") from error

    def __iter__(self) -> Iterator[str]:
        return iter({**self.own, **self._entry_points})

    def __len__(self) -> int:
        return len([*iter(self)])

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self._entry_points

    def loadable(self) -> Iterator[tuple[str, Method]]:
        """As `items`, but another package's broken method costs only a warning."""
        for name in self:
            try:
                yield name, self[name]
            except UserError as error:
                warnings.warn(str(error), stacklevel=1)

    @cached_property
    def own(self) -> dict[str, Method]:
        """Each folder's `__init__.py` lists its `METHODS`."""
        folders = [x.name for x in pkgutil.iter_modules([str(_FOLDER)]) if x.ispkg]
        packages = [importlib.import_module(f"{_PACKAGE}.{name}") for name in folders]
        return {method.name: method for package in packages for method in package.METHODS}

    @cached_property
    def _entry_points(self) -> dict[str, metadata.EntryPoint]:
        return {x.name: x for x in metadata.entry_points(group=ENTRY_POINT_GROUP)}


METHODS = _Registry()


def find_method(name: str) -> Method:
    """One of `METHODS`, or a user's own `Method` named as `module:name`."""
    if not isinstance(name, str):
        raise UserError("name the method as text; your own is module:name, so that it can resume")
    if name in METHODS:
        return METHODS[name]
    if ":" not in name:
        raise UserError(
            f"there is no method {name}.{suggest(name, METHODS)} "
            f"Choose from {', '.join(METHODS)}, or name your own as module:name."
        )
    return _checked(import_object(name), name)


def recommended(spec: EnvSpec, methods: Mapping[str, Method]) -> tuple[str, str] | None:
    """The name of the one to start with among these, if any advises itself, and the reason."""
    offers = [
        (offer.priority, name, offer.reason)
        for name, method in methods.items()
        if spec.action_kind in method.actions and (method.images or not spec.images)
        if (offer := method.recommendation) and offer.applies(spec)
    ]
    return max(offers)[1:] if offers else None


def chosen_method(spec: EnvSpec, executor: str) -> tuple[str, str]:
    """The method for a run that names none, and a line that says why."""
    able = {name: x for name, x in METHODS.loadable() if executor in x.executors}
    if (best := recommended(spec, able)) is None:
        raise UserError(f"name a method: {', '.join(able)}")
    name, reason = best
    return (
        name,
        f"Chose {name} for {_ACTIONS[spec.action_kind]}: {reason}. Name it to change its settings",
    )


def check_suits(name: str, spec: EnvSpec) -> None:
    """Refuse actions or images that the method does not take, and name those that do."""
    if (kind := spec.action_kind) not in (taken := find_method(name).actions):
        others = [other for other, method in METHODS.own.items() if kind in method.actions]
        raise UserError(
            f"this method needs {' or '.join(_ACTIONS[x] for x in taken)}, but the environment has "
            f"{_ACTIONS[kind]}; for those use {', '.join(others)}"
            + ". Or give bounds with --action-low and --action-high"
            * (kind == "unbounded")
        )
    if spec.images and not find_method(name).images:
        others = [k for k, x in METHODS.own.items() if x.images and kind in x.actions]
        raise UserError(
            "this method predicts or encodes state vectors, but the observations hold an image; "
            f"for those use {', '.join(others)}. If that array is no image, flatten it with "
            "gymnasium.wrappers.FlattenObservation"
        )


_ACTIONS = {
    "bounded": "continuous actions with finite bounds",
    "unbounded": "continuous actions without bounds",
    "discrete": "discrete actions",
    "multi-discrete": "several discrete actions at once",
}


def _checked(method: object, name: str) -> Method:
    if not isinstance(method, Method):
        raise UserError(f"{name} must be a meta_mb.Method, not a {type(method).__name__}")
    return method
