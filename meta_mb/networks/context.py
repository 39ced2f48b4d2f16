"""The context encoder: from an episode's transitions to a code of its task."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ModelSettings
from meta_mb.networks.mlp import MLP, per_row
from meta_mb.networks.running_mean_std import RunningMeanStd

CONTEXT = "context"
"""The extra that holds the code on which a step was taken."""

_LIMIT = 10.0  # of standardised inputs
_MOST_MEAN = 2.0


@dataclass(frozen=True)
class ContextEncoder:
    """Each transition gives a Gaussian factor, and the posterior is their product with N(0, I).

    So the order of transitions does not matter, and one that says little weighs little. The
    *evidence* of a transition is its factor's precision × mean and its precision, side by side.
    That of many is their sum.

    Attributes:
        members: Networks that each infer `size` numbers, stacked on their weights' leading axis.
        memory: Evidence fades by 1/this with each later step, and a factor's mean and precision
            are bounded. None never forgets.
    """

    spec: EnvSpec
    size: int
    hidden_sizes: tuple[int, ...]
    members: int = 1
    memory: float | None = None

    @classmethod
    def of_model(cls, spec: EnvSpec, model: ModelSettings) -> "ContextEncoder":
        shape = model.context_size, model.context_hidden_sizes, model.members
        return cls(spec, *shape, model.context_memory)

    @classmethod
    def from_json(cls, spec: EnvSpec, data: dict[str, Any]) -> "ContextEncoder":
        return cls(spec, data["size"], tuple(data["hidden_sizes"]), data["members"], data["memory"])

    def to_json(self) -> dict[str, Any]:
        sizes = {"size": self.size, "hidden_sizes": list(self.hidden_sizes)}
        return sizes | {"members": self.members, "memory": self.memory}

    @cached_property
    def network(self) -> MLP:
        inputs = 2 * self.spec.plain.observation_size + self.spec.action_width + 1
        return MLP((inputs, *self.hidden_sizes, 2 * self.size), "silu", "context_")

    @property
    def retention(self) -> float:
        return 1 - 1 / self.memory if self.memory else 1.0

    def init(self, rng: np.random.Generator) -> Params:
        """Of one member. `context_evidence` is what it knows as an episode begins.

        Until it has statistics it sees only zeros, so that nothing depends on the units.
        """
        inputs = self.network.sizes[0]
        return self.network.init(rng) | {
            "context_mean": np.zeros(inputs, np.float32),
            "context_scale": np.full(inputs, np.inf, np.float32),
            "context_evidence": np.zeros(2 * self.size, np.float32),
        }

    def statistics(self, transitions: np.ndarray) -> Params:
        moments = RunningMeanStd.of(transitions)
        mean, scale = np.float32(moments.mean), np.float32(moments.scale())
        return {"context_mean": mean, "context_scale": scale}

    def transitions(self, obs: Array, actions: Array, rewards: Array, next_obs: Array) -> Array:
        """What the network takes of each step: the observation, action, change and reward."""
        obs, next_obs = (
            np.astype(x[..., : self.spec.plain.observation_size], np.float32)
            for x in (obs, next_obs)
        )
        parts = obs, self.spec.encode(actions), next_obs - obs, rewards[..., None]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def transitions_in(self, steps: Mapping[str, np.ndarray]) -> np.ndarray:
        """The same, from columns by name."""
        names = "observations", "actions", "rewards", "next_observations"
        return self.transitions(*(steps[name] for name in names))

    def evidence(self, params: Params, transitions: Array, xp: Any = np) -> Array:
        inputs = (transitions - per_row(params["context_mean"])) / per_row(params["context_scale"])
        outputs = self.network.apply(params, xp.clip(inputs, -_LIMIT, _LIMIT), xp)
        mean, raw = xp.split(outputs, 2, -1)
        if self.memory:  # or one confident step would outlast any number that contradict it
            mean, precision = _MOST_MEAN * xp.tanh(mean / _MOST_MEAN), xp.exp(xp.tanh(raw))
        else:
            precision = xp.logaddexp(raw, 0.0)
        return xp.concat([precision * mean, precision], axis=-1)

    def posterior(self, evidence: Array, xp: Any = np) -> tuple[Array, Array]:
        """Its mean and its variance."""
        weighted, precision = xp.split(evidence, 2, -1)
        return weighted / (1 + precision), 1 / (1 + precision)

    def code(self, evidence: Array, xp: Any = np) -> Array:
        """The posterior's mean, within ±1."""
        return xp.tanh(self.posterior(evidence, xp)[0])

    def steps_remembered(self, steps: np.ndarray) -> np.ndarray:
        """How many transitions the faded evidence of so many amounts to."""
        count = self.memory * (1 - self.retention**steps) if self.memory else steps
        return count.astype(np.float32)

    def sampled_code(self, params: Params, sample: Array, steps: Array, xp: Any = np) -> Array:
        """From `[row, draw, input]` transitions, which stand for `steps` of them in each row."""
        rows, draws, inputs = sample.shape
        each = self.evidence(params, xp.reshape(sample, [rows * draws, inputs]), xp)
        each = xp.reshape(each, [*each.shape[:-2], rows, draws, 2 * self.size])
        return self.code(steps[:, None] * xp.mean(each, axis=-2), xp)


def side_by_side(codes: Array) -> Array:
    """From the members' `[member, row, size]` to `[row, member × size]`."""
    return np.reshape(np.transpose(codes, (1, 0, 2)), (-1, codes.shape[0] * codes.shape[2]))
