"""Noisy networks (Fortunato et al. 2018), with factorised Gaussian noise."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.networks.mlp import MLP

_STD = "_std"


def first_stds(networks: Iterable[MLP], std: float) -> Params:
    """Beside each weight and bias, its learned standard deviation: `std` / √inputs."""
    stds: Params = {}
    for network in networks:
        for layer, inputs in enumerate(network.sizes[:-1]):
            weights, bias = network.names[2 * layer : 2 * layer + 2]
            outputs = network.sizes[layer + 1]
            stds[weights + _STD] = np.full((inputs, outputs), std / inputs**0.5, np.float32)
            stds[bias + _STD] = np.full(outputs, std / inputs**0.5, np.float32)
    return stds


def is_std(name: str) -> bool:
    return name.endswith(_STD)


def perturbed(
    params: Params, networks: Iterable[MLP], normal: Callable[[int], Array], xp: Any = np
) -> Params:
    """W = μ + σ·f(ε_in)·f(ε_out)ᵀ, with f(x) = sign(x)·√|x|. `normal(n)` draws n new numbers."""
    noisy = dict(params)
    for network in networks:
        for weights, bias in zip(network.names[::2], network.names[1::2], strict=True):
            into, out = (
                xp.sign(x) * xp.sqrt(xp.abs(x)) for x in map(normal, params[weights].shape)
            )
            noisy[weights] = params[weights] + params[weights + _STD] * into[:, None] * out
            noisy[bias] = params[bias] + params[bias + _STD] * out
    return noisy
