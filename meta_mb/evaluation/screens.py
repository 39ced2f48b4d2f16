"""Where the steps of an episode are shown: a window in real time, or a video file."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw

from meta_mb.core import RunError
from meta_mb.core.errors import describe
from meta_mb.runs.files import writing

Screen = Callable[[str], None]
"""Called after each step, with a caption."""

VIDEO_FORMATS = (".mp4", ".gif")
_MOST_FRAMES_A_SECOND = 50


def pacer(rate: float) -> Screen:
    """Waits, so that steps follow each other no faster than in real time."""
    due = time.monotonic()

    def wait(caption: str) -> None:
        nonlocal due
        time.sleep(max(0.0, due - time.monotonic()))
        due = time.monotonic() + 1 / rate

    return wait


@contextlib.contextmanager
def film(draw: Callable[[], np.ndarray], path: Path, rate: float) -> Iterator[Screen]:
    """Gives a function that adds the current frame. The file appears only once it is whole."""
    fps, steps, frames = rate / math.ceil(rate / _MOST_FRAMES_A_SECOND), 0, 0
    partial = path.with_name(f".{path.stem}.partial{path.suffix.lower()}")
    options: dict[str, Any] = {"fps": fps, "macro_block_size": 2, "ffmpeg_log_level": "error"}
    if partial.suffix == ".gif":
        hundredths = math.ceil(round(100 / fps, 6))  # a GIF knows no finer times
        fps, options = 100 / hundredths, {"duration": 10 * hundredths, "loop": 0}

    def add_frame(caption: str) -> None:
        nonlocal steps, frames
        if round(steps * fps / rate, 6) >= frames:
            frames += 1
            try:
                writer.append_data(_captioned(draw(), caption))
            except Exception as error:
                raise RunError(f"cannot make the video {path}: {describe(error)}") from error
        steps += 1

    try:
        with writing(path):
            partial.touch()
            with imageio.get_writer(partial, **options) as writer:
                yield add_frame
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _captioned(frame: np.ndarray, caption: str) -> np.ndarray:
    image = Image.fromarray(frame)
    ImageDraw.Draw(image).text(
        (8, 6), caption, "black", font_size=18, stroke_width=2, stroke_fill="white"
    )
    return np.asarray(image)
