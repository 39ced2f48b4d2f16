"""Finding the images in an observation, in whichever layout they come."""

import math
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core.layout import Layout, flat_size, parts

_LEAST_SIDE, _LEAST_MATRIX_SIDE = 8, 32


class Image(NamedTuple):
    """One image of a flat observation. Its *planes* are its channels, of all stacked frames.

    Attributes:
        place: Where it lies in the vector.
        shape: As it lies there: `[frame, channel, height, width]` or, unless `channels_first`,
            `[frame, height, width, channel]`.
    """

    place: slice
    shape: tuple[int, int, int, int]
    channels_first: bool

    @property
    def sides(self) -> tuple[int, int]:
        return self.shape[2:] if self.channels_first else self.shape[1:3]

    @property
    def planes(self) -> int:
        return math.prod(self.shape) // math.prod(self.sides)

    def channels_last(self, obs: Any, xp: Any = np) -> Any:
        """From `[row, size]` observations to `[row, height, width, plane]`."""
        x = xp.reshape(obs[:, self.place], [-1, *self.shape])
        x = xp.transpose(x, (0, 3, 4, 1, 2) if self.channels_first else (0, 2, 3, 1, 4))
        return xp.reshape(x, [-1, *self.sides, self.planes])

    def by_plane(self, obs: np.ndarray) -> np.ndarray:
        """As `[row, frame, channel, height, width]`; a view, if the rows are contiguous."""
        x = obs[:, self.place].reshape(-1, *self.shape)
        return x if self.channels_first else x.transpose(0, 1, 4, 2, 3)


def images_in(layout: Layout | None, start: int = 0) -> list[Image]:
    """Arrays of 2 to 4 axes whose sides are long enough, unless they are grids of a few symbols.

    Of three axes, the first is the channels' if it is the shortest. A fourth stacks frames.
    """
    if layout is None or "choices" in layout:
        return []
    if "parts" in layout:
        return [
            x for place, part in parts(layout, start).values() for x in images_in(part, place.start)
        ]
    box, symbols = layout["box"], layout.get("symbols")
    is_bytes, is_symbolic = (symbols or 0) > 128, 2 < (symbols or 0) <= 128
    if not 2 <= len(box) <= 4 or is_symbolic:
        return []
    shape: Any = (*[1] * (4 - len(box)), *box)
    is_first = len(box) == 2 or shape[1] < min(shape[2:])
    image = Image(slice(start, start + flat_size(layout)), shape, is_first)
    least = _LEAST_MATRIX_SIDE if len(box) == 2 and not is_bytes else _LEAST_SIDE
    return [image] * ((len(box) == 3 and is_bytes) or min(image.sides) >= least)


def image_notes(images: list[Image]) -> list[str]:
    """What a user should know was taken for an image."""
    return [f"Found an image of {x.sides[0]} by {x.sides[1]}, {x.planes} deep" for x in images]


def top_value(layout: Layout | None, place: slice) -> int:
    """That of a full pixel in the image there: 255 for bytes, and else 1."""
    if layout and "parts" in layout:
        for own, part in parts(layout).values():
            if own.start <= (place.start or 0) < own.stop:
                return top_value(part, slice((place.start or 0) - own.start, None))
    return 255 if layout and layout.get("symbols", 0) > 128 else 1


def vector_places(images: list[Image], size: int) -> list[slice]:
    """The stretches of an observation that lie in no image."""
    edges = [0, *(x for image in images for x in (image.place.start, image.place.stop)), size]
    return [slice(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def randomly_shifted(
    obs: np.ndarray, images: list[Image], most: int, rng: np.random.Generator
) -> np.ndarray:
    """DrQ's augmentation: each row's images move by up to `most` pixels, and their edges repeat."""
    rows = obs.reshape(-1, obs.shape[-1])
    shifted = rows.copy()
    for image in images:
        (height, width), target = image.sides, image.by_plane(shifted)
        padded = np.pad(image.by_plane(rows), [(0, 0)] * 3 + [(most, most)] * 2, "edge")
        for row, (top, left) in enumerate(rng.integers(2 * most + 1, size=(len(rows), 2))):
            target[row] = padded[row, ..., top : top + height, left : left + width]
    return shifted.reshape(obs.shape)
