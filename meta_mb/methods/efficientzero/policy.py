"""EfficientZero's agent: its networks, and the search in them."""

import statistics
import zlib
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.images import Image
from meta_mb.methods.efficientzero.config import (
    EfficientZeroNetworkSettings,
    EfficientZeroSettings,
    MCTSSettings,
    MuZeroSettings,
    PUCTSettings,
    TreeSettings,
)
from meta_mb.methods.efficientzero.gumbel import GumbelMCTS
from meta_mb.methods.efficientzero.mcts import Node
from meta_mb.methods.efficientzero.puct import PUCT
from meta_mb.networks.mlp import MLP, rms_norm
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.noisy import first_stds, perturbed
from meta_mb.networks.scaling import scaled
from meta_mb.networks.transforms import TwoHot
from meta_mb.ops import jit, xp
from meta_mb.policies import Policy
from meta_mb.policies.heads import RULED_OUT, gaussian, head_size
from meta_mb.policies.latent import LatentPolicy, Notes

_BATCH_SIZES = (4, 32, 256)  # a search is compiled for these alone
_LARGEST_SAMPLE = 3.8  # whose tanh is 0.999
_WIDENING, _MIN_STD = 3.0, 0.1


class EfficientZeroPolicy(LatentPolicy):
    """Takes the action that MCTS finds. Its memory is the last observations.

    A decision's notes are the network's `value`, the `search_value`, the policy's `target`, and
    when it was `searched`: after how many updates, plus 1. A discrete target is the improved
    policy. A continuous one is that policy's mean and variance before tanh, then the best sample.
    """

    kind, roles = "efficientzero", ("policy", "value", "model", "encoder")
    searches = True
    settings: EfficientZeroNetworkSettings

    def __init__(
        self,
        spec: EnvSpec,
        settings: EfficientZeroNetworkSettings | None = None,
        search: TreeSettings | None = None,
        discount: float = 0.99,
        networks: Networks = STOCK,
    ) -> None:
        super().__init__(spec, settings := settings or EfficientZeroNetworkSettings(), networks)
        self.tree, self.discount = search or MCTSSettings(), discount
        size, hidden, width = settings.latent_size, settings.hidden_sizes, spec.action_width

        def mlp(prefix: str, *sizes: int) -> MLP:
            return MLP(sizes, "silu", prefix, "rms")

        represent = mlp("represent_", settings.stack * spec.observation_size, *hidden, size)
        if self.images and settings.stack > 1:
            raise UserError(
                "stack images with gymnasium.wrappers.FrameStackObservation, not policy.stack"
            )
        self._represent = networks.seeing(settings).build(
            None, represent, spec if settings.stack == 1 else None
        )
        self._dynamics = networks.build("model", mlp("dynamics_", size + width, *hidden, size))
        self.reward = mlp("reward_", size, *hidden[:1], settings.bins)
        self.value = networks.build("value", mlp("value_", size, *hidden[:1], settings.bins))
        self._prior = networks.build("policy", mlp("prior_", size, *hidden[:1], head_size(spec)))
        self.rewards = TwoHot.quadratic(settings.bins, settings.reward_limit)
        self.values = TwoHot.quadratic(settings.bins, settings.value_limit)
        self.zero_initialized = [self.reward, self.value, self._prior]
        self.modules = [self._represent, self._dynamics, *self.zero_initialized]
        self._candidates, self.branches = (
            (width, width) if spec.discrete else (self.tree.candidates, self.tree.branches)
        )
        heads = self.zero_initialized * (settings.noisy_std > 0)
        self.noisy_heads = [x for x in heads if isinstance(x, MLP)]
        self._stds = first_stds(self.noisy_heads, settings.noisy_std)
        self._compiled = jit(self._search)

    @property
    def images(self) -> list[Image]:
        return self.spec.images * (self.settings.encoder != "none")

    def init(self, rng: np.random.Generator) -> Params:
        return super().init(rng) | self._stds

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | {name: params[name] for name in self._stds}

    def sections(self) -> dict[str, Any]:
        own = {"search": self.tree.to_json(), "algo": {"discount": self.discount}}
        return super().sections() | own

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> Policy:
        is_puct = "pb_c_init" in sections["search"]
        own = (MuZeroSettings if is_puct else EfficientZeroSettings)().merged(sections)
        return cls(spec, own.policy, own.search, own.algo.discount, networks)

    def represent(self, params: Params, frames: Array) -> Array:
        """The representation function: the latent states of stacked observations."""
        obs = tf.reshape(frames, [-1, self.spec.observation_size])
        obs = scaled(params, obs, self.settings.observation_scaling, xp)
        return rms_norm(self._represent.apply(params, tf.reshape(obs, frames.shape), xp), xp)

    def advance(self, params: Params, state: Array, action: Array) -> Array:
        """The dynamics function. The action is enlarged, lest the state drown it out."""
        inputs = tf.concat([state, state.shape[-1] ** 0.5 / 2 * action], -1)
        return rms_norm(state + self._dynamics.apply(params, inputs, xp), xp)

    def distribution(self, params: Params, obs: Array, xp: Any = xp) -> dict[str, Array]:
        """The search's prior, given latent states. A continuous action is a sample's tanh."""
        output = self._prior.apply(params, obs, xp)
        if self.spec.discrete:
            return {"logits": output}
        return gaussian(output, lambda mean, xp: 5 * xp.tanh(mean / 5), _log_std, xp)

    def expand(self, params: Params, state: Array, action: Array, noise: Array) -> Node:
        """The node that an action leads to. Continuous actions are samples here."""
        state = self.advance(params, state, action if self.spec.discrete else tf.tanh(action))
        reward = self.rewards.mean(self.reward.apply(params, state, xp), xp)
        return self._node(params, state, reward, noise)

    def first_memory(self, obs: np.ndarray) -> np.ndarray:
        return np.tile(np.float32(obs), self.settings.stack - 1)

    def stacked(self, memory: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """Sequences of observations, each behind those before it. `memory` is the first's."""
        stack, (*leading, length, size) = self.settings.stack, obs.shape
        frames = np.concatenate([memory.reshape(*leading, stack - 1, size), obs], axis=-2)
        parts = [frames[..., i : i + length, :] for i in range(stack)]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def blank_notes(self, obs: np.ndarray) -> Notes:
        frames = self.stacked(self.first_memory(obs[0]), obs)
        width = self.spec.action_width * (1 if self.spec.discrete else 3)
        return {
            "memory": frames[:, : -obs.shape[-1]],
            "target": np.zeros((len(obs), width), np.float32),
            **{name: np.zeros(len(obs), np.float32) for name in ("value", "search_value")},
            "searched": np.zeros(len(obs), np.int64),
        }

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator | None) -> np.ndarray:
        """Gumbel noise, then for continuous actions the normal noise of candidates and branches.

        The latter comes in antithetic pairs, so that a search looks to both sides of each mean.
        Without an `rng` the former is zero, and the latter a fixed set of quantiles.
        """
        count, width = self._candidates, 0 if self.spec.discrete else self.spec.action_size
        normal = [_antithetic(shape, n, width, rng) for n in (count, self.branches)]
        gumbel = np.zeros((*shape, count)) if rng is None else rng.gumbel(size=(*shape, count))
        return np.concatenate([gumbel, *normal], -1, dtype=np.float32)

    def decide(
        self, params: Params, obs: np.ndarray, memory: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Notes]:
        frames, noise = np.concatenate([memory, obs], axis=-1), noise.copy()
        gumbel, rng = noise[:, : self._candidates], None
        if np.any((gumbel != 0) & (gumbel > RULED_OUT)):  # it explores, and may need more noise
            rng = np.random.default_rng(zlib.crc32(noise.tobytes()))
            params = perturbed(
                params, self.noisy_heads, partial(rng.standard_normal, dtype=np.float32)
            )
        gumbel *= np.where(gumbel > RULED_OUT, self.tree.temperature_at(int(params["steps"][0])), 1)
        notes = self.search(params, frames, noise, rng)
        return notes.pop("action"), frames[:, obs.shape[-1] :], notes

    def reanalyse(self, params: Params, frames: np.ndarray, rng: np.random.Generator) -> Notes:
        """New notes for stacked observations."""
        noise = self.noise((len(frames),), rng)
        return {k: x for k, x in self.search(params, frames, noise, rng).items() if k != "action"}

    def search(
        self,
        params: Params,
        frames: np.ndarray,
        noise: np.ndarray,
        rng: np.random.Generator | None = None,
    ) -> Notes:
        """The encoded `action` and the notes for any number of stacked observations.

        With an `rng`, PUCT's root gets Dirichlet noise.
        """
        dirichlet = np.zeros((len(frames), self._candidates), np.float32)
        if rng is not None and isinstance(self.tree, PUCTSettings):
            dirichlet[:] = rng.dirichlet(
                [self.tree.dirichlet_alpha] * self._candidates, len(frames)
            )
        count, weights = len(frames), {k: x for k, x in params.items() if x.dtype.kind == "f"}
        size = next((x for x in _BATCH_SIZES if x >= count), _BATCH_SIZES[-1])
        rows = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
        parts = [to_numpy(self._compiled(weights, frames[x], noise[x], dirichlet[x])) for x in rows]
        found = {name: np.concatenate([x[name] for x in parts])[:count] for name in parts[0]}
        return found | {"searched": np.full(count, params["updates"][0] + 1)}

    def _search(
        self, params: Params, frames: Array, noise: Array, dirichlet: Array
    ) -> dict[str, Array]:
        count, size = self._candidates, frames.shape[0]
        normal = tf.reshape(
            noise[:, count:], [size, count + self.branches, -1 if noise.shape[1] > count else 0]
        )
        is_wide = np.arange(count) >= count * (1 - self.tree.wide_share)
        widths = np.where(is_wide, _WIDENING, 1).astype(np.float32)[:, None]
        root = self._node(params, self.represent(params, frames), 0.0, normal[:, :count] * widths)
        expand = partial(self.expand, params, noise=normal[:, count:])
        model = expand, self.branches, self.tree, self.discount
        if isinstance(self.tree, PUCTSettings):
            found = PUCT(*model)(root, noise[:, :count], dirichlet)
        else:
            found = GumbelMCTS(*model)(root, noise[:, :count])
        action, target = tf.gather(root.actions, found.choice, batch_dims=1), found.policy
        if not self.spec.discrete:
            weights = found.policy[..., None]
            mean = tf.reduce_sum(weights * root.actions, 1)
            variance = tf.reduce_sum(weights * tf.square(root.actions - mean[:, None]), 1)
            action, target = tf.tanh(action), tf.concat([mean, variance, action], -1)
        return {
            "action": action,
            "target": target,
            "value": root.value,
            "search_value": found.value,
        }

    def _node(self, params: Params, state: Array, reward: Array, noise: Array) -> Node:
        """Drawn actions have equal priors. The first of them is always the mean."""
        value = self.values.mean(self.value.apply(params, state, xp), xp)
        prior = self.distribution(params, state)
        if self.spec.discrete:
            choices = tf.eye(self.spec.action_width, batch_shape=[state.shape[0]])
            return Node(state, reward, value, prior["logits"], choices)
        noise = tf.concat([tf.zeros_like(noise[:, :1]), noise[:, 1:]], 1)
        samples = prior["mean"][:, None] + tf.exp(prior["log_std"])[:, None] * noise
        samples = tf.clip_by_value(samples, -_LARGEST_SAMPLE, _LARGEST_SAMPLE)
        return Node(state, reward, value, tf.zeros(noise.shape[:2]), samples)


def _log_std(raw_std: Array, xp: Any) -> Array:
    return xp.log(xp.logaddexp(raw_std, xp.zeros_like(raw_std)) + _MIN_STD)


def _antithetic(
    shape: tuple[int, ...], count: int, width: int, rng: np.random.Generator | None
) -> np.ndarray:
    """`[*shape, count · width]`: normal vectors, paired with their opposites from the last back."""
    size = (*shape, (count + 1) // 2, width)
    half = np.broadcast_to(_quantiles(*size[-2:]), size) if rng is None else rng.normal(size=size)
    pairs = np.concatenate([half, -half], -1).reshape(*shape, 2 * size[-2] * width)
    return pairs[..., count % 2 * width :]


def _quantiles(count: int, width: int) -> np.ndarray:
    """`[count, width]` numbers whose magnitudes in each column are a standard normal's."""
    sizes = [statistics.NormalDist().inv_cdf(0.5 + (i + 0.5) / (2 * count)) for i in range(count)]
    rng = np.random.default_rng(0)
    return rng.permuted(np.tile(sizes, (width, 1)), axis=1).T * rng.choice([-1, 1], (count, width))
