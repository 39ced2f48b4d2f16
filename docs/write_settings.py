"""Writes settings.md from the code: `make docs`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from meta_mb.core import METHODS
from meta_mb.core.settings.schema import leaves

PAGE = Path(__file__).with_name("settings.md")
_OPENING = """# Settings reference

`make docs` writes this page from the code. `section.some_name` is the flag
`--section.some-name`, and `section={"some_name": ...}` in Python.
[Commands and settings](usage.md#settings) says how they combine, and
[Presets](presets.md) what each preset is for."""


def text() -> str:
    return "\n".join([_OPENING, *_settings(), *_presets(), ""])


def _settings() -> Iterator[str]:
    """A table for each section, with a row for each meaning that a name has."""
    sections: dict[str, dict[tuple[str, str], dict[str, list[str]]]] = defaultdict(dict)
    for name, method in METHODS.items():
        for leaf in leaves(method.settings()):
            rows = sections[leaf.path.rpartition(".")[0]]
            meaning = f"{leaf.doc} ({leaf.choices})" if leaf.choices else leaf.doc
            rows.setdefault((leaf.path, meaning), defaultdict(list))[leaf.text].append(name)
    for section, rows in sorted(sections.items()):
        yield f"\n## {section or 'Every run'}\n\n| Setting | Meaning | Default |\n|---|---|---|"
        for (path, meaning), defaults in rows.items():
            yield f"| `{path}` | {meaning} | {_defaults(defaults)} |"


def _defaults(methods_by_value: Mapping[str, list[str]]) -> str:
    parts = {f"`{x or '[]'}`": names for x, names in methods_by_value.items()}
    if sum(map(len, parts.values())) < len(METHODS):
        return "; ".join(f"{value} for {', '.join(names)}" for value, names in parts.items())
    usual = max(parts, key=lambda value: len(parts[value]))
    return "; ".join([usual, *(f"{x} for {', '.join(n)}" for x, n in parts.items() if x != usual)])


def _presets() -> Iterator[str]:
    methods = defaultdict(list)
    for name, method in METHODS.items():
        for preset, changes in method.presets.items():
            pairs = zip(
                leaves(method.settings()), leaves(method.settings().merged(changes)), strict=True
            )
            if differences := [
                f"`{new.path} {new.text or '[]'}`" for old, new in pairs if old != new
            ]:
                methods[preset, ", ".join(differences)].append(name)
    yield "\n## What the presets change\n\n| Preset | Methods | Changes |\n|---|---|---|"
    for (preset, changed), names in sorted(methods.items(), key=lambda item: item[0][0]):
        yield f"| `{preset}` | {', '.join(names)} | {changed} |"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
