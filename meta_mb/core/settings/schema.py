"""Declaring settings, and checking values against the declaration.

Flags, settings files and Python arguments all come through `Section.merged`, so that they accept
the same values and give the same messages. A loaded policy reads its settings here too, and must
need nothing but NumPy, which rules out a validation library.
"""

import dataclasses
import functools
import json
import math
import numbers
import os
import re
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypedDict, Unpack

from meta_mb.core.errors import UserError, suggest

TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True)
TRUTHS |= dict.fromkeys(("false", "no", "off", "0"), False)
_kinds: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


class Marks(TypedDict, total=False):
    """What else a setting may say of itself.

    Attributes:
        aka: Its names in papers and other libraries. Typing one is answered with ours.
        metavar: Stands for its value in a flag's help.
        architecture: It gives stored weights their meaning, so `init_from` takes it over.
        sizes: It sets the widths of a network's `layers`, or of its recurrent `cell`.
    """

    aka: str
    metavar: str
    architecture: bool
    sizes: Literal["layers", "cell"]


def setting(
    default: Any,
    doc: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    **marks: Unpack[Marks],
) -> Any:
    """Declare a field of a `Section`, with its help text and its range."""
    metadata = {"doc": doc, "least": least, "above": above, "most": most, **marks}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def section(kind: type, /, **defaults: Any) -> Any:
    """Declare a section within another, with the defaults that differ there."""
    return dataclasses.field(default_factory=lambda: kind(**defaults))


class MissingSettingError(UserError, AttributeError):
    """Code has read a setting that its class of settings lacks."""


@dataclasses.dataclass(frozen=True)
class Section:
    """A group of settings. It checks and converts its values, however it is built.

    Attributes:
        steps_held: Products of its settings, separated by commas, that are each a number of steps
            in memory at once. `a|b` is b where a is None. A subclass's add to those of its bases.
    """

    steps_held: ClassVar[str] = ""

    def __post_init__(self) -> None:
        kinds = _kinds(type(self))
        for field in dataclasses.fields(self):
            value = _checked(field.name, getattr(self, field.name), kinds[field.name], field)
            object.__setattr__(self, field.name, value)

    if not TYPE_CHECKING:  # or a type checker would allow any name

        def __getattr__(self, name: str) -> Any:
            raise MissingSettingError(
                f"the method reads the setting {name}, which {type(self).__name__} lacks. Declare "
                "it there, or derive that class from the settings of the method that yours extends"
            )

    def merged(self, changes: Mapping[str, Any], prefix: str = "") -> Self:
        """A copy with nested `changes` applied: `{"policy": {"hidden_sizes": [32]}}`."""
        fields = {field.name: field for field in dataclasses.fields(self)}
        values = {}
        for name, value in changes.items():
            if name not in fields:
                known = [prefix + n for n in fields] + [leaf.path for leaf in leaves(self, prefix)]
                elsewhere = [path for path in known if path.endswith(f".{name}")]
                ours = [leaf.path for leaf in leaves(self, prefix) if name in leaf.other_names]
                hint = suggest(name, ours, cutoff=0) or suggest(f"{prefix}{name}", known)
                hint = hint or suggest(name, elsewhere, cutoff=0)
                raise UserError(f"there is no setting {prefix}{name}.{hint}")
            current = getattr(self, name)
            if isinstance(current, Section) and isinstance(value, Mapping | None):
                values[name] = current.merged(value or {}, f"{prefix}{name}.")
            else:
                kind = _kinds(type(self))[name]
                values[name] = _checked(prefix + name, value, kind, fields[name])
        given = dotted({k: x if isinstance(x, Mapping) else None for k, x in changes.items()})
        whole = [k for k, x in changes.items() if isinstance(x, Section)]
        given |= dict.fromkeys(leaf.path for k in whole for leaf in leaves(values[k], f"{k}."))
        return dataclasses.replace(self, **values)._marked(self.explicit() | given.keys())

    def explicit(self) -> frozenset[str]:
        """The dotted names of the settings that were given, and are not merely defaults."""
        if (marked := vars(self).get("_explicit")) is not None:
            return marked
        plain = {leaf.path: leaf.value for leaf in leaves(type(self)())}
        return frozenset(x.path for x in leaves(self) if x.value != plain.get(x.path))

    def as_defaults(self) -> Self:
        """A copy in which no setting counts as explicit."""
        return dataclasses.replace(self)._marked(frozenset())

    def _marked(self, explicit: Iterable[str]) -> Self:
        object.__setattr__(self, "_explicit", frozenset(explicit))
        return self

    def to_json(self) -> dict[str, Any]:
        """Nested plain values, as `params.json` holds them."""
        return json.loads(json.dumps(dataclasses.asdict(self)))


class Leaf(NamedTuple):
    """One setting, for help texts: `path` is `section.field`."""

    path: str
    kind: Any
    value: Any
    marks: Mapping[str, Any]

    @property
    def doc(self) -> str:
        others = f"; elsewhere {' or '.join(self.other_names)}" if self.other_names else ""
        return self.marks.get("doc", "") + others

    @property
    def other_names(self) -> list[str]:
        return self.marks.get("aka", "").split()

    @property
    def choices(self) -> str:
        """The words that it takes, if it takes only some."""
        is_choice = typing.get_origin(self.kind) is Literal
        return ", ".join(typing.get_args(self.kind)) if is_choice else ""

    @property
    def text(self) -> str:
        """The value as its flag takes it."""
        value = self.value
        if isinstance(value, tuple):
            return " ".join(map(str, value))
        return value if isinstance(value, str) else str(value).lower()


def leaves(group: Section, prefix: str = "") -> Iterator[Leaf]:
    """Every setting of a section and of the sections within it."""
    for field in dataclasses.fields(group):
        value = getattr(group, field.name)
        if isinstance(value, Section):
            yield from leaves(value, f"{prefix}{field.name}.")
        else:
            kind = _kinds(type(group))[field.name]
            yield Leaf(prefix + field.name, kind, value, field.metadata)


def dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values by their paths: `{"a": {"b": 1}}` becomes `{"a.b": 1}`."""
    found: dict[str, Any] = {}
    for key, value in tree.items():
        is_group = isinstance(value, Mapping)
        found |= dotted(value, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": value}
    return found


def nested(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes whose keys may be spelt like flags, `policy.hidden-sizes`, as `merged` takes them."""
    tree: dict[str, Any] = {}

    def put(path: str, value: Any) -> None:
        group, dot, name = path.partition(".")
        group = group.replace("-", "_")
        if not dot and isinstance(value, Mapping):
            tree.setdefault(group, {})
            for key, inner in value.items():
                put(f"{group}.{key}", inner)
            return
        holder, key = (tree.setdefault(group, {}), name) if dot else (tree, group)
        key = key if group in ("env_kwargs", "randomize") else key.replace("-", "_")
        if not isinstance(holder, dict) or key in holder:
            raise UserError(f"{path} is given twice")
        holder[key] = value

    for path, value in changes.items():
        put(str(path), value)
    return tree


def unique(pairs: Iterable[tuple[str, Any]], where: object) -> dict[str, Any]:
    """The pairs as a dict, if no key stands twice."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise UserError(f"{where} gives {key} twice")
        found[key] = value
    return found


def _checked(path: str, value: Any, kind: Any, field: dataclasses.Field[Any]) -> Any:
    try:
        converted = _convert(value, kind)
        for number in converted if isinstance(converted, tuple) else [converted]:
            if isinstance(number, int | float):
                _check_range(number, field.metadata)
    except _ExpectedError as expected:
        given = "" if typing.get_origin(kind) is dict else f", not {value!r}"  # it may hold secrets
        raise UserError(f"{path} must be {expected}{given}") from None
    return converted


class _ExpectedError(Exception):
    """Says what the value should have been."""


def _check_range(number: float, limits: Mapping[str, Any]) -> None:
    if limits.get("least") is not None and number < limits["least"]:
        raise _ExpectedError(f"at least {limits['least']}")
    if limits.get("above") is not None and number <= limits["above"]:
        raise _ExpectedError(f"above {limits['above']}")
    if limits.get("most") is not None and number > limits["most"]:
        raise _ExpectedError(f"at most {limits['most']}")


def _convert(value: Any, kind: Any) -> Any:
    """The value as a `kind`. Text is parsed, since every flag arrives as text."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        absent = value is None or (isinstance(value, str) and value.lower() in ("none", "null"))
        return None if absent else _convert(value, arguments[0])
    if origin is Literal:
        if not isinstance(value, str) or value not in arguments:
            raise _ExpectedError(" or ".join(arguments))
        return value
    if origin is tuple:
        return tuple(_convert(item, arguments[0]) for item in _items(value))
    if origin is dict:
        return _json_object(value)
    if kind in (int, float):
        return _number(value, kind)
    if kind is bool:
        if str(value).lower() not in TRUTHS:
            raise _ExpectedError("true or false")
        return TRUTHS[str(value).lower()]
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, kind):
        raise _ExpectedError("text" if kind is str else "a group of settings")
    return value


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = value.strip("[]() ").replace(",", " ").split()
    items = list(value) if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, str) and re.match(r"0\d", item) for item in items):
        raise _ExpectedError("numbers without separators of thousands")
    return items


def _json_object(value: Any) -> dict[str, Any]:
    try:
        text = value if isinstance(value, str) else json.dumps({} if value is None else value)
        parsed = json.loads(
            text, object_pairs_hook=functools.partial(unique, where="the JSON object")
        )
    except UserError:
        raise
    except (RecursionError, TypeError, ValueError):
        parsed = None
    if not isinstance(parsed, dict):
        raise _ExpectedError(
            """a JSON object, with names in double quotes; in a shell, '{"name": [1, 2]}'"""
        )
    return parsed


def _number(value: Any, kind: type) -> int | float:
    expected = _ExpectedError("a whole number" if kind is int else "a finite number")
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise expected
    if kind is int and isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
        raise _ExpectedError("a whole number without separators of thousands")
    try:
        number = float(value)
    except (ValueError, OverflowError):
        raise expected from None
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise expected
    if kind is float:
        return number
    return int(str(value)) if str(value).isdecimal() else int(number)  # floats round long seeds
