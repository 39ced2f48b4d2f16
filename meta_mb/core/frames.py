"""Storing each frame once, however many stacked observations show it."""

import hashlib
import math
from collections.abc import Mapping

import numpy as np

from meta_mb.core.arrays import Tree, assigned, narrowed
from meta_mb.core.images import Image, vector_places

COLUMNS = ("observations", "next_observations")
_CHUNK = 1024  # planes
_LEAST_PIXELS = 1024  # a smaller plane is hardly larger than its number


class FrameStore:
    """Rows keep their images' planes as numbers, in `NAME_frames`, and only the rest in `NAME`.

    A plane that equals a recent one gets that one's number. Planes are bytes where that is exact.
    """

    def __init__(self, image: Image, size: int) -> None:
        self._image, self._size, self._rest = image, size, vector_places([image], size)
        self._chunks: dict[int, np.ndarray] = {}
        self._count, self._recent = 0, dict[bytes, int]()

    @classmethod
    def of(cls, images: list[Image], size: int) -> "FrameStore | None":
        """For the largest of an observation's images, if that is worth it."""
        image = max(images, key=lambda x: math.prod(x.shape), default=None)
        return cls(image, size) if image and math.prod(image.sides) >= _LEAST_PIXELS else None

    def packed(self, rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        names = [name for name in COLUMNS if name in rows]
        planes = [narrowed(self._image.by_plane(rows[name]), np.uint8) for name in names]
        numbers = [
            [[self._number(x) for frame in each for x in frame] for each in step]
            for step in zip(*planes, strict=True)
        ]
        packed = dict(rows)
        for place, name in enumerate(names):
            packed[f"{name}_frames"] = np.array(numbers, np.int64).reshape(
                -1, len(names), self._image.planes
            )[:, place]
            packed[name] = np.concatenate([rows[name][:, x] for x in (slice(0), *self._rest)], 1)
        return packed

    def unpacked(self, rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Of rows with any leading axes."""
        whole = dict(rows)
        for name in (x for x in COLUMNS if x in rows):
            numbers, rest = whole.pop(f"{name}_frames"), rows[name]
            obs = np.empty((*rest.shape[:-1], self._size), rest.dtype)
            for place in self._rest:
                obs[..., place], rest = np.split(rest, [place.stop - place.start], axis=-1)
            planes = self._image.by_plane(obs.reshape(-1, self._size))
            for index, number in zip(
                np.ndindex(planes.shape[:3]), numbers.ravel().tolist(), strict=True
            ):
                planes[index] = self._chunks[number // _CHUNK][number % _CHUNK]
            whole[name] = obs
        return whole

    def forget_before(self, number: int) -> None:
        """Free the planes that no row shows any more. Recent ones stay, as one may come again."""
        first = min(number // _CHUNK, self._count // _CHUNK - 2)
        self._chunks = {key: x for key, x in self._chunks.items() if key >= first}

    def state(self) -> Tree:
        return {str(key): x[: self._count - key * _CHUNK] for key, x in self._chunks.items()}

    def restore(self, state: Tree) -> None:
        self._chunks, self._count, self._recent = {}, 0, {}
        for key in sorted(map(int, state)):
            planes = state[str(key)]
            self._chunks[key] = np.pad(planes, [(0, _CHUNK - len(planes)), (0, 0), (0, 0)])
            self._count = key * _CHUNK + len(planes)
        for number in range(max(0, ((self._count - 1) // _CHUNK - 1) * _CHUNK), self._count):
            self._recent[_digest(self._chunks[number // _CHUNK][number % _CHUNK])] = number

    def restore_whole(self, planes: np.ndarray) -> None:
        """From all planes in one array, for reading only."""
        self._chunks = dict(enumerate(np.split(planes, range(_CHUNK, len(planes), _CHUNK))))

    def _number(self, plane: np.ndarray) -> int:
        if (number := self._recent.get(digest := _digest(plane))) is not None:
            return number
        key, place = divmod(number := self._count, _CHUNK)
        if not place:
            self._chunks[key] = np.zeros((_CHUNK, *plane.shape), plane.dtype)
            self._recent = {k: x for k, x in self._recent.items() if x >= number - _CHUNK}
        self._chunks[key] = assigned(self._chunks[key], place, plane)
        self._recent[digest], self._count = number, number + 1
        return number


def _digest(plane: np.ndarray) -> bytes:
    return hashlib.sha1(plane.tobytes(), usedforsecurity=False).digest()
