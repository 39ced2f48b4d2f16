"""The parts of an HTML page that needs no other file. All text that is passed in is escaped."""

import base64
import mimetypes
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem }
.wide { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #ddd; text-align: left }
figure { display: inline-block; max-width: 100%; margin: 0 1rem 1rem 0; vertical-align: top }
figure:has(video) { width: 20rem; overflow-wrap: anywhere }
img { max-width: 100%; zoom: .72 }
video { width: 100% }
p, figcaption { color: #555 }
</style>
"""


def page(title: str, parts: Iterable[str]) -> str:
    return "\n".join([_HEAD + element("title", title), element("h1", title), *parts, "</html>\n"])


def element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(element("th", name) for name in header)]
    lines += ["".join(element("td", cell) for cell in row) for row in rows]
    return f'<div class="wide"><table>{"".join(f"<tr>{x}</tr>" for x in lines)}</table></div>'


def image(path: Path, description: str) -> str:
    return f'<figure><img alt="{escape(description)}" src="{_inline(path)}"></figure>'


def video(path: Path, caption: str) -> str:
    player = f'<video controls loop muted src="{_inline(path)}"></video>'
    return f"<figure>{player}{element('figcaption', caption)}</figure>"


def _inline(path: Path) -> str:
    kind, _ = mimetypes.guess_type(path.name)
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
