"""The summary of a sweep: a row for each run on disk, and one for each group on the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.runs.files import write_csv

Row = Mapping[str, Any]


def write_summary(path: Path, rows: Sequence[Row]) -> None:
    write_csv(path, [rows[0].keys(), *(row.values() for row in rows)])


def summary_table(rows: Sequence[Row], keys: Sequence[str]) -> str:
    """The scores of the rows that agree in `keys`, as aligned text."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    lines = [[*keys, "finished", "score ± standard deviation"]]
    for values, group in groups.items():
        finished = sum(row["status"] == "finished" for row in group)
        scores = [row["score"] for row in group if row["score"] is not None]
        lines.append([*values, f"{finished} of {len(group)}", mean_and_std(scores)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def mean_and_std(scores: Sequence[float]) -> str:
    if len(scores) < 2:
        return "".join(map(rounded, scores))
    return f"{rounded(float(np.mean(scores)))} ± {rounded(float(np.std(scores, ddof=1)))}"


def rounded(score: float) -> str:
    return f"{score:.1f}" if abs(score) >= 10 else f"{score:.3g}"
