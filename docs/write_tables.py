"""Fills in the result tables of the README and the manual, by the command above each."""

import contextlib
import io
import re
import shlex
import tempfile
from pathlib import Path

from meta_mb.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_RESULTS = ROOT / "experiments/results"
_BLOCK = re.compile(r"(?s)(<!-- meta-mb table (.*?) -->\n).*?(<!-- end -->)")


def table(arguments: str) -> str:
    """Without its caption. Files are named from the folder of results, and may have wildcards."""
    words: list[str] = []
    for word in shlex.split(arguments):
        files = sorted(_RESULTS.glob(word)) if word.endswith(".csv") else []
        words += [str(file) for file in files] or [word]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        if main(["table", *words, "--no-aggregate", "--out", str(out := Path(folder, "table.md"))]):
            raise ValueError(f"meta-mb table {arguments} failed")
        return out.read_text().partition("\n\n")[0]


def text(page: Path) -> str:
    return _BLOCK.sub(lambda x: f"{x[1]}{table(x[2])}\n{x[3]}", page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(text(page))
