"""Between observations and features: their vector part, and an image if they hold one.

This pair is for a model that draws its observations again. Other networks take `image_encoder`.
"""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array, narrowed
from meta_mb.core.images import Image, top_value
from meta_mb.networks.cnn import CNN
from meta_mb.networks.mlp import MLP, rms_norm, silu
from meta_mb.networks.network import STOCK, Module, Networks
from meta_mb.networks.scaling import scaled
from meta_mb.networks.transforms import symexp, symlog

_MOST_FLOAT_PIXEL = 10  # so standardised images pass

Parts = dict[str, Array]
"""A `vector`, an `image`, or both, as `[row, size]` arrays."""


class Encoder:
    """Chosen from the observation space: an MLP, a CNN or both. It gives `size` features."""

    def __init__(
        self,
        spec: EnvSpec,
        hidden_sizes: tuple[int, ...],
        channels: tuple[int, ...],
        scaling: str,
        networks: Networks = STOCK,
        image: Image | None = None,
    ) -> None:
        self.spec, self._scaling = spec, scaling
        self.image, self.image_place = image, image.place if image else slice(0)
        self.top = top_value(spec.layout, self.image_place)
        self.vector_places = np.delete(np.arange(spec.observation_size), self.image_place)
        self.cnn = CNN(image, channels) if image else None
        self.size, self.mlp = self.cnn.size if self.cnn else 0, None
        if count := len(self.vector_places):
            mlp = MLP((count, *(hidden_sizes or [count])), "silu", "read_", "rms")
            self.mlp = networks.build(None, mlp, None if self.cnn else spec)
            self.size += mlp.sizes[-1]

    def parts(self, params: Params, obs: np.ndarray) -> Parts:
        """Observations as the other methods take them. An image keeps its bytes."""
        parts = {}
        if self.mlp:
            own = {name: params[name][self.vector_places] for name in ("obs_mean", "obs_scale")}
            vector = scaled(own, obs[..., self.vector_places], self._scaling, np)
            parts["vector"] = symlog(vector).astype(np.float32)
        if self.cnn:
            pixels = obs[..., self.image_place]
            if self.top == 1 and np.abs(pixels).max(initial=0) > _MOST_FLOAT_PIXEL:
                raise UserError(
                    "an image that is not of uint8 must lie within about 0 and 1; rescale it, as "
                    "with gymnasium.wrappers.RescaleObservation"
                )
            parts["image"] = self.cnn.arranged(narrowed(pixels, np.uint8))
        return parts

    def targets(self, parts: Parts, xp: Any = np) -> Parts:
        """What a decoder should give: an image runs from −0.5 to 0.5."""
        if not self.cnn:
            return parts
        return parts | {"image": xp.astype(parts["image"], xp.float32) * (1 / self.top) - 0.5}

    def apply(self, params: Params, parts: Parts, xp: Any = np) -> Array:
        parts, found = self.targets(parts, xp), []
        if self.mlp:
            found.append(silu(rms_norm(self.mlp.apply(params, parts["vector"], xp), xp), xp))
        if self.cnn:
            found.append(rms_norm(self.cnn.encode(params, parts["image"], xp), xp))
        return xp.concat(found, axis=-1)

    def images(self, obs: np.ndarray) -> np.ndarray:
        """The images in observations, as `[..., height, width, channel]` bytes."""
        assert self.image is not None
        pixels = self.image.channels_last(obs.reshape(-1, obs.shape[-1])) * (255 / self.top)
        pixels = np.clip(pixels, 0, 255).round().astype(np.uint8)
        return pixels.reshape(*obs.shape[:-1], *pixels.shape[1:])


class Decoder:
    """From so many `features` back to an encoder's parts.

    Attributes:
        modules: The networks of both.
    """

    def __init__(self, encoder: Encoder, hidden_sizes: tuple[int, ...], features: int) -> None:
        def mlp(outputs: int, prefix: str) -> MLP:
            return MLP((features, *hidden_sizes, outputs), "silu", prefix, "rms")

        self._encoder, self.modules = encoder, list[Module]()
        if encoder.mlp:
            self._vector = mlp(len(encoder.vector_places), "write_")
            self.modules += encoder.mlp, self._vector
        if encoder.cnn:
            self._image = mlp(encoder.cnn.size, "sketch_")
            self.modules += self._image, *encoder.cnn.layers

    def apply(self, params: Params, features: Array, xp: Any = np) -> Parts:
        parts = {"vector": self._vector.apply(params, features, xp)} if self._encoder.mlp else {}
        if cnn := self._encoder.cnn:
            parts["image"] = cnn.decode(params, self._image.apply(params, features, xp), xp)
        return parts

    def observations(self, params: Params, features: np.ndarray) -> np.ndarray:
        """In the environment's own units."""
        encoder, decoded = self._encoder, self.apply(params, features)
        obs = np.zeros((len(features), encoder.spec.observation_size), np.float32)
        if encoder.mlp:
            mean, scale = (params[x][encoder.vector_places] for x in ("obs_mean", "obs_scale"))
            obs[:, encoder.vector_places] = mean + scale * symexp(decoded["vector"])
        if encoder.cnn:
            obs[:, encoder.image_place] = encoder.top * (
                0.5 + encoder.cnn.restored(decoded["image"])
            )
        return obs
