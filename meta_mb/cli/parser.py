"""Parsing flags. Values stay text: the settings convert and check them."""

import argparse
import re
import typing
from typing import Any, NoReturn

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.core.secrets import without_secrets
from meta_mb.core.settings import Section
from meta_mb.core.settings.schema import Leaf, leaves
from meta_mb.environments.arguments import parsed_arguments


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one message, and returns only the flags that were given."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(
            prog, None, description, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        self._negative_number_matcher = re.compile(r"^-\.?\d")  # so that -1e-3 is a value
        self._by_other_name: dict[str, str] = {}
        self.flag_advice = ""  # for an unknown flag, in place of pointing to --help

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")

    def add_trust(self) -> None:
        self.add_argument(
            "--trust", action="store_true", help="import the modules that someone else's run names"
        )

    def add_callbacks(self) -> None:
        told = "functions that get a meta_mb.Progress after each iteration"
        self.add_argument("--callbacks", metavar="MODULE:NAME", nargs="+", help=told)

    def add_settings(self, settings: Section, **options: Any) -> None:
        """Add a flag `--section.field` for each setting that has none yet."""
        groups: dict[str, Any] = {}
        for leaf in leaves(settings):
            section, flag = (
                leaf.path.rpartition(".")[0] or "run",
                "--" + leaf.path.replace("_", "-"),
            )
            if flag in self._option_string_actions:
                continue
            if section not in groups:
                groups[section] = self.add_argument_group(section)
            form = {"help": _help(leaf)} | _form(leaf.kind) | options
            form |= {"metavar": leaf.marks["metavar"]} if "metavar" in leaf.marks else {}
            self._by_other_name |= {_dashed(f"--{x}"): flag for x in leaf.other_names}
            groups[section].add_argument(flag, dest=leaf.path, **form)

    def parse(self, arguments: list[str]) -> dict[str, Any]:
        """The given values, nested by section. Flags may be spelt with `_` for `-`."""
        parsed, unknown = self.parse_known_args([_dashed(word) for word in arguments])
        if "env_kwargs" in parsed:  # first, since a shell may have split a secret off
            parsed.env_kwargs = parsed_arguments(parsed.env_kwargs)
        for word in unknown:
            if word.startswith("-"):
                flag = word.partition("=")[0]
                ours = self._by_other_name.get(re.sub(r"[\w-]+\.", "--", flag), flag)
                hint = suggest(ours, self._option_string_actions)
                advice = self.flag_advice or f"See `{self.prog} --help`."
                raise UserError(f"there is no flag {flag}.{hint} {advice}")
        if unknown:
            self.error(f"{without_secrets(unknown[0])} was not expected")
        values: dict[str, Any] = {}
        for path, value in vars(parsed).items():
            section, _, name = path.rpartition(".")
            (values.setdefault(section, {}) if section else values)[name] = value
        return values


class _Joined(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        setattr(namespace, self.dest, " ".join(values))


def _dashed(word: str) -> str:
    if not word.startswith("--"):
        return word
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value


def _form(kind: Any) -> dict[str, Any]:
    origin = typing.get_origin(kind)
    if origin is tuple:
        return {"nargs": "*", "action": _Joined, "metavar": "N"}
    if origin is typing.Literal:
        return {"metavar": "|".join(typing.get_args(kind))}
    if kind is bool:
        return {"nargs": "?", "const": "true", "metavar": "true|false"}
    names = {int: "N", float: "X", str: "ID", dict: "JSON"}
    return {"metavar": names.get(origin) or names[(typing.get_args(kind) or [kind])[0]]}


def _help(leaf: Leaf) -> str:
    return f"{leaf.doc} (default: {leaf.text})".replace("%", "%%")
