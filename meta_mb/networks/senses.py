"""Between observations and a latent model: their vector part, and an image if they hold one."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec
from meta_mb.core.arrays import Array, Params, narrowed
from meta_mb.core.layout import image_of
from meta_mb.core.settings import DreamerNetworkSettings
from meta_mb.networks.mlp import MLP, normed, silu
from meta_mb.networks.pictures import Pictures
from meta_mb.networks.scaling import scaled
from meta_mb.networks.squashing import symexp, symlog

Parts = dict[str, Array]
"""A `vector`, an `image`, or both, as `[row, size]` arrays."""


class Senses:
    """An encoder that gives `size` numbers, and a decoder that takes `features` numbers."""

    def __init__(self, spec: EnvSpec, settings: DreamerNetworkSettings, features: int) -> None:
        self._scaling, hidden = settings.observation_scaling, settings.hidden_sizes
        image = image_of(spec.layout)
        self._image: slice = image[0] if image else slice(0)
        self.shape = image[1] if image else None
        self._vector = np.delete(np.arange(spec.observation_size), self._image)
        self._observation_size, self.size = spec.observation_size, 0
        self.vector_size = len(self._vector)
        self._pictures = self.shape and Pictures(self.shape, settings.channels)
        self.networks: list[MLP] = []
        if count := self.vector_size:
            self._read = MLP((count, *(hidden or [count])), "normed", "read_")
            self._write = MLP((features, *hidden, count), "normed", "write_")
            self.networks += self._read, self._write
            self.size += self._read.sizes[-1]
        if self._pictures:
            self._sketch = MLP((features, *hidden, self._pictures.size), "normed", "sketch_")
            self.networks += self._sketch, *self._pictures.networks
            self.size += self._pictures.size

    def parts(self, params: Params, obs: np.ndarray) -> Parts:
        """Observations as the other methods take them. An image keeps its bytes."""
        parts = {}
        if self.vector_size:
            own = {name: params[name][self._vector] for name in ("obs_mean", "obs_scale")}
            vector = scaled(own, obs[..., self._vector], self._scaling, np)
            parts["vector"] = symlog(vector).astype(np.float32)
        if self._pictures:
            parts["image"] = self._pictures.arranged(narrowed(obs[..., self._image], np.uint8))
        return parts

    def targets(self, parts: Parts, xp: Any = np) -> Parts:
        """What the decoder should give: an image runs from −0.5 to 0.5."""
        if not self._pictures:
            return parts
        return parts | {"image": xp.astype(parts["image"], xp.float32) * (1 / 255) - 0.5}

    def encode(self, params: Params, parts: Parts, xp: Any = np) -> Array:
        parts, found = self.targets(parts, xp), []
        if "vector" in parts:
            found.append(silu(normed(self._read(params, parts["vector"], xp), xp), xp))
        if self._pictures:
            found.append(normed(self._pictures.encode(params, parts["image"], xp), xp))
        return xp.concat(found, axis=-1)

    def decode(self, params: Params, features: Array, xp: Any = np) -> Parts:
        parts = {"vector": self._write(params, features, xp)} if self.vector_size else {}
        if self._pictures:
            parts["image"] = self._pictures.decode(params, self._sketch(params, features, xp), xp)
        return parts

    def observations(self, params: Params, decoded: Parts) -> np.ndarray:
        """What the decoder gave, in the environment's own units."""
        obs = np.zeros((len(next(iter(decoded.values()))), self._observation_size), np.float32)
        if "vector" in decoded:
            mean, scale = (params[name][self._vector] for name in ("obs_mean", "obs_scale"))
            obs[:, self._vector] = mean + scale * symexp(decoded["vector"])
        if self._pictures:
            obs[:, self._image] = 255 * (0.5 + self._pictures.restored(decoded["image"]))
        return obs

    def images(self, obs: np.ndarray) -> np.ndarray:
        """The images in observations, as `[..., height, width, channel]` bytes."""
        pixels = np.clip(obs[..., self._image], 0, 255).round().astype(np.uint8)
        return pixels.reshape(*obs.shape[:-1], *self.shape or ())
