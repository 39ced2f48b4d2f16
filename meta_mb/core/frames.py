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
    """Rows keep their images' planes as numbers, in `NAME_frames`, and only the rest in `NAME`."""

    def __init__(self, images: list[Image], size: int) -> None:
        self._images, self._size, self._rest = images, size, vector_places(images, size)
        self.planes = [Planes() for _ in images]
        self._edges = np.cumsum([x.planes for x in images])[:-1]

    @classmethod
    def of(cls, images: list[Image], size: int) -> "FrameStore | None":
        """For those of an observation's images that are worth it."""
        return cls(large, size) if (large := packed_images(images)) else None

    def packed(self, rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        names, numbers = [name for name in COLUMNS if name in rows], []
        for image, store in zip(self._images, self.planes, strict=True):
            planes = [narrowed(image.by_plane(rows[name]), np.uint8) for name in names]
            steps = zip(*planes, strict=True)  # in the order of time, so that repeats are recent
            each = [
                store.number(x) for step in steps for obs in step for frame in obs for x in frame
            ]
            numbers.append(np.array(each, np.int64).reshape(-1, len(names), image.planes))
        packed = dict(rows)
        for place, name in enumerate(names):
            packed[f"{name}_frames"] = np.concatenate(numbers, axis=-1)[:, place]
            packed[name] = np.concatenate([rows[name][:, x] for x in (slice(0), *self._rest)], 1)
        return packed

    def unpacked(self, rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Of rows with any leading axes."""
        whole = dict(rows)
        for name in (x for x in COLUMNS if x in rows):
            numbers, rest = whole.pop(f"{name}_frames"), rows[name]
            whole[name] = obs = np.empty((*rest.shape[:-1], self._size), rest.dtype)
            for place in self._rest:
                obs[..., place], rest = np.split(rest, [place.stop - place.start], axis=-1)
            by_image = np.split(numbers, self._edges, axis=-1)
            for image, store, own in zip(self._images, self.planes, by_image, strict=True):
                planes = image.by_plane(obs.reshape(-1, self._size))
                places = np.ndindex(planes.shape[:3])
                for place_in_rows, number in zip(places, own.ravel().tolist(), strict=True):
                    planes[place_in_rows] = store[number]
        return whole

    def keep_only(self, rows: Mapping[str, np.ndarray]) -> None:
        """Free the planes that are older than any which these packed rows show."""
        least = np.min([rows[f"{x}_frames"].min(axis=0) for x in COLUMNS if x in rows], axis=0)
        for store, own in zip(self.planes, np.split(least, self._edges), strict=True):
            store.forget_before(int(own.min()))

    def state(self) -> Tree:
        return {str(place): store.state() for place, store in enumerate(self.planes)}

    def restore(self, state: Tree) -> None:
        for place, store in enumerate(self.planes):
            store.restore(state[str(place)])


def packed_images(images: list[Image]) -> list[Image]:
    return [x for x in images if math.prod(x.sides) >= _LEAST_PIXELS]


class Planes:
    """One image's, by number. A plane that equals a recent one gets that one's number."""

    def __init__(self) -> None:
        self._chunks: dict[int, np.ndarray] = {}
        self._count, self._recent = 0, dict[bytes, int]()

    def __getitem__(self, number: int) -> np.ndarray:
        return self._chunks[number // _CHUNK][number % _CHUNK]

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
            self._recent[_digest(self[number])] = number

    def restore_whole(self, planes: np.ndarray) -> None:
        """From all planes in one array, for reading only."""
        self._chunks = dict(enumerate(np.split(planes, range(_CHUNK, len(planes), _CHUNK))))

    def number(self, plane: np.ndarray) -> int:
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
