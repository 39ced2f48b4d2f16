"""Random actions that are correlated in time (Eberhard et al. 2023, "Pink noise is all you need").

Independent ones cancel out, and leave a slow or weak system near its start.
"""

import math
from typing import NamedTuple

import numpy as np

from meta_mb.core import EnvSpec
from meta_mb.samplers.actors import Actor


def colored_noise(shape: tuple[int, ...], exponent: float, rng: np.random.Generator) -> np.ndarray:
    """Standard normal noise whose power along the first axis falls as 1/frequency^exponent.

    A series' mean has the power of its lowest frequency.
    """
    steps = shape[0]
    gains = np.maximum(np.abs(np.fft.fftfreq(steps)), 1 / steps) ** (-exponent / 2)
    gains /= np.sqrt(np.mean(np.square(gains)))
    white = rng.standard_normal((*shape[1:], steps))
    return np.moveaxis(np.fft.ifft(np.fft.fft(white) * gains).real, -1, 0)


class Color(NamedTuple):
    """Of a segment's random actions. Each copy's first `white_steps` are independent."""

    exponent: float
    white_steps: int = 0


def colored_actor(
    spec: EnvSpec, steps: int, copies: int, color: Color, rng: np.random.Generator
) -> Actor:
    """Gives so many steps of continuous actions, each of which is uniformly distributed."""
    noise = colored_noise((steps, copies, spec.action_size), color.exponent, rng)
    white = noise[: color.white_steps]
    white[:] = rng.standard_normal(white.shape)
    actions = iter(spec.decode(np.vectorize(math.erf)(noise / math.sqrt(2)).astype(np.float32)))
    return lambda obs, state, forbidden: (next(actions), {}, state)
