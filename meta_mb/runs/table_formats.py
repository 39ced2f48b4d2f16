"""What `table` returns, as Markdown, LaTeX or CSV. Names stay text in each."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from meta_mb.runs.files import replacing, write_csv

TABLE_FORMATS = (".md", ".csv", ".tex")
IMPROVEMENT = ("improvement", "improvement_low", "improvement_high")

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")  # a_b is no emphasis
_LATEX = {x: f"\\{x}" for x in "&%$#_{}"} | {x: f"{{{x}}}" for x in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$"}
_LATEX |= {  # pdfLaTeX has no Greek in text
    x: "$\\" + unicodedata.name(x).split()[-1].lower().replace("lamda", "lambda") + "$"
    for x in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX |= {x: f"$\\{unicodedata.name(x).split()[-1].title()}$" for x in "ΓΔΘΞΠΣΦΨΩ"}
_LATEX |= {"Λ": r"$\Lambda$", "≥": r"$\geq$", "≤": r"$\leq$", "≈": r"$\approx$", "∞": r"$\infty$"}


class Name(str):
    """A cell that holds users' text. The others hold only numbers and signs."""


class Layout(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str


def layout_of(table: pd.DataFrame) -> Layout:
    """The cells, laid out as `attrs["rows"]` says."""
    attrs, entries = table.attrs, table.to_dict("records")
    seeds = {x["seeds"] for x in entries}
    cells = {(x["method"], x["env"]): _cells(x, table) for x in entries}
    methods = [x for x in dict.fromkeys(attrs["methods"]) if x in set(table["method"])]
    envs, caption = [*dict.fromkeys(table["env"])], attrs["caption"]
    if attrs["rows"] == "both":
        header = ["Task", "Method", *next(iter(cells.values()))]
        keys = [(m, e) for e in envs for m in methods if (m, e) in cells]
        return Layout(header, [[Name(e), Name(m), *cells[m, e].values()] for m, e in keys], caption)
    each = "one seed" if seeds == {1} else f"{min(seeds)} seeds"
    caption += " The number of seeds is n." if len(seeds) > 1 else f" Each has {each}."

    def line(method: str, env: str, part: str) -> str:
        own = cells.get((method, env), {})
        count = f"n = {own['Seeds']}" if own and len(seeds) > 1 else ""
        by_seed = own.get("By seed") if own and own["Seeds"] != "1" else ""
        more = (by_seed or count) if part == "Score" else ""
        return f"{own[part]} ({more})" if more else own.get(part, "")

    parts = [x for x in next(iter(cells.values())) if x not in ("Seeds", "By seed")]
    by_methods, rows = attrs["rows"] == "methods", []
    row_names, columns = (methods, envs) if by_methods else (envs, methods)
    for part in parts:
        for name in row_names:
            row = [line(name, x, part) if by_methods else line(x, name, part) for x in columns]
            if any(row):
                rows.append([Name(name if part == "Score" else f"{name}: {part}"), *row])
    return Layout(["Method" if by_methods else "Task", *columns], rows, caption)


def markdown(layout: Layout, is_padded: bool = False) -> str:
    """The table without its caption. A padded one is for a terminal, and escapes nothing."""
    escape = _one_line if is_padded else _escaped_markdown
    lines = [[*map(escape, layout.header)], *(_escaped(row, escape) for row in layout.rows)]
    widths = [max(map(len, column)) * is_padded for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * (width or 3) for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def latex(layout: Layout) -> str:
    """A `tabular` for the package booktabs, below its caption as a comment."""
    rows = [[x.replace("−", "$-$") for x in _escaped(row, _escaped_latex)] for row in layout.rows]
    head, *body = (" & ".join(x) + r" \\" for x in ([*map(_escaped_latex, layout.header)], *rows))
    columns = "".join("l" if isinstance(x, Name) else "r" for x in layout.rows[0])
    lines = [f"% {_escaped_latex(layout.caption)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return "\n".join([*lines, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def write_table(path: Path, table: pd.DataFrame) -> None:
    if (ending := path.suffix.lower()) == ".csv":
        rows = ([_plain(x) for x in entry.values()] for entry in table.to_dict("records"))
        write_csv(path, [[*table.columns], *rows])
        return
    layout = layout_of(table)
    text = (
        latex(layout)
        if ending == ".tex"
        else f"{markdown(layout)}\n{_escaped_markdown(layout.caption)}\n"
    )
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def _cells(entry: dict[Any, Any], table: pd.DataFrame) -> dict[str, str]:
    """One method's on one task, by their headings."""
    digits = table.attrs["digits"]
    if digits is None:
        digits = _digits(table.loc[table["env"] == entry["env"], "score"])
    estimate = _estimate([entry[x] for x in ("score", "low", "high")], digits)
    cells = {"Seeds": str(entry["seeds"]), "Score": estimate}
    if "by_seed" in entry:
        cells["By seed"] = ", ".join(_number(x, digits) for x in entry["by_seed"])
    if IMPROVEMENT[0] in entry:
        cells["P"] = _estimate([entry[x] for x in IMPROVEMENT], 2)
    for name in table.attrs["also"]:
        cells[name] = _number(entry[name], _digits([entry[name]], significant=3))
    return cells


def _digits(values: Iterable[float], significant: int = 4) -> int:
    """After the point, so that the largest has so many significant ones; under 1, three."""
    largest = max((abs(x) for x in values if math.isfinite(x)), default=0) or 1
    significant = significant if largest >= 1 else 3
    return max(0, min(12, significant - 1 - math.floor(math.log10(largest))))


def _estimate(values: Sequence[float], digits: int) -> str:
    value, low, high = (_number(x, digits) for x in values)
    return f"{value} [{low}, {high}]" if low else value


def _number(x: float, digits: int) -> str:
    return "" if math.isnan(x) else f"{x:z.{digits}f}".replace("-", "−")


def _plain(cell: Any) -> Any:
    if isinstance(cell, list):
        return f"[{', '.join(map(str, cell))}]"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell


def _escaped(row: Sequence[str], escape: Callable[[str], str]) -> list[str]:
    return [escape(x) if isinstance(x, Name) else x for x in row]


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def _escaped_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _escaped_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))
