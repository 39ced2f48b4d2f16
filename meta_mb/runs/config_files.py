"""Reading JSON and YAML as plain data. No file can run code or cost more than its limits."""

import contextlib
import json
import re
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from meta_mb.core import UserError
from meta_mb.core.settings.schema import TRUTHS, unique
from meta_mb.runs.files import read_text
from meta_mb.runs.migrations import migrated_record

MOST_BYTES, MOST_DEPTH, MOST_VALUES = 1_000_000, 20, 100_000

_WHOLE = re.compile(r"[-+]?(0|[1-9]\d*(_\d+)*)")
_FRACTION = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_STANDARD = "tag:yaml.org,2002:"
_TAGS: dict[type, tuple[str, ...]] = {yaml.SequenceNode: ("seq",), yaml.MappingNode: ("map",)}
_SCALAR_TAGS = ("?", "str", "int", "float", "bool", "null")


def read_json(path: Path) -> Any:
    """JSON in which no key stands twice."""
    try:
        return json.loads(read_text(path), object_pairs_hook=partial(unique, where=path))
    except RecursionError:
        raise _too_deep(path) from None
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


def read_settings(path: Path) -> dict[str, Any]:
    """A `.json` file of settings, or a YAML one under any other name. A run's is migrated."""
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is larger than a settings file may be, {MOST_BYTES:,} bytes")
    data = read_json(path) if path.suffix.lower() == ".json" else _YAML(path).read()
    if not isinstance(data, dict):
        raise UserError(f"{path} must hold settings by name, such as seed: 1")
    level: list[Any] = [data]
    for _ in range(MOST_DEPTH):
        inner = (x.values() if isinstance(x, dict) else x for x in level)
        level = [x for values in inner for x in values if isinstance(x, dict | list)]
    if level:
        raise _too_deep(path)
    return migrated_record(data)


def _too_deep(path: Path) -> UserError:
    return UserError(f"{path} is nested more than {MOST_DEPTH} levels deep")


class _Loader(yaml.BaseLoader):
    def resolve(self, kind: type, value: Any, implicit: Any) -> str:
        """The tag of a node that has none: `5` must differ from `!!str 5`."""
        return "?" if kind is yaml.ScalarNode else super().resolve(kind, value, implicit)


class _YAML:
    """Leaves values as text, for each setting to read as it reads its flag.

    YAML's own guesses would make `1e-3` text, `010` eight and `1:30` ninety. Only the
    environment's arguments have no declared types, so theirs are told from their form. A value
    with a standard tag, as in `!!float 3e-4`, is of that type.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._values = path, 0

    def read(self) -> Any:
        try:
            root = yaml.compose(read_text(self._path), _Loader)
            return {} if root is None else self._value(root, typed=False)
        except RecursionError:
            raise _too_deep(self._path) from None
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
            cause = ", ".join(filter(None, (error.context, error.problem)))
            raise UserError(f"{self._path}{line} is not valid YAML: {cause}") from error
        except yaml.YAMLError as error:
            raise UserError(f"{self._path} is not YAML: {str(error).splitlines()[0]}") from error

    def _value(self, node: yaml.Node, typed: bool) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise UserError(f"{self._path} unfolds to more than {MOST_VALUES:,} values")
        if (tag := node.tag.removeprefix(_STANDARD)) not in _TAGS.get(type(node), _SCALAR_TAGS):
            raise UserError(f"{self._at(node)}: settings are plain values; remove {node.tag}")
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node.value)
            return [self._value(item, typed) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, typed)
        if tag != "?":
            return self._tagged(node, tag)
        if getattr(node, "style", None):  # quoted
            return node.value
        if node.value.lower() in ("", "~", "null"):
            return None
        try:
            return argument(node.value) if typed else node.value
        except UserError as error:
            raise UserError(f"{self._at(node)}: {error}") from None

    def _tagged(self, node: yaml.Node, tag: str) -> Any:
        with contextlib.suppress(ValueError, LookupError, yaml.YAMLError):
            if tag == "str" or len(node.value) < 100:  # a long `1:1:1` takes minutes to add up
                return yaml.SafeLoader("").construct_object(node)
        raise UserError(f"{self._at(node)}: the value does not suit its tag !!{tag}")

    def _check_commas(self, items: list[yaml.Node]) -> None:
        """In `[1,5, 2,7]`, some commas belong to the numbers."""
        tight = {
            b.start_mark.index - a.end_mark.index == 1 and str(b.value)[:1].isdecimal()
            for a, b in pairwise(items)
        }
        if len(tight) == 2 and all(_FRACTION.fullmatch(str(item.value)) for item in items):
            raise UserError(
                f"{self._at(items[0])}: write numbers with a point and no separators of thousands, "
                "and a space after each comma of a list"
            )

    def _mapping(self, node: yaml.MappingNode, typed: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(name := key.value, str):
                raise UserError(f"{self._at(key)}: a key must be a name")
            if name in found:
                raise UserError(f"{self._at(key)} gives {name} twice")
            found[name] = self._value(value, typed or bool(re.match("env[-_]kwargs", name)))
        return found.pop("<<") | found if isinstance(found.get("<<"), Mapping) else found

    def _at(self, node: yaml.Node) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}"


def argument(text: str) -> Any:
    """An environment's argument has no declared type, so that is told from its unquoted text."""
    if re.fullmatch(r"[-+]?[\d.]+(,\d+)+", text):
        raise UserError(
            f"{text} may be a fraction, thousands or a list; use a point, brackets or quotes"
        )
    if len(text) < 100 and _WHOLE.fullmatch(text):
        return int(text)
    if not text.lstrip("+-").isdecimal() and _FRACTION.fullmatch(text):
        return float(text)
    if re.fullmatch(r"[-+]?\.?inf", text, re.IGNORECASE):
        return float(text.replace(".", ""))
    return None if text in ("None", "null") else TRUTHS.get(text.lower(), text)
