"""What samplers and algorithms need of a policy."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from meta_mb.core import EnvSpec, Params, RunError, Trajectories, UserError
from meta_mb.core.arrays import Array, take
from meta_mb.core.contents import PolicyDescription
from meta_mb.core.images import Image
from meta_mb.networks.network import STOCK, Networks

Acted = tuple[np.ndarray, dict[str, np.ndarray], np.ndarray | None]
"""Actions, their extras and the next hidden state of a recurrent policy."""


class OpenLoop(NamedTuple):
    """Real steps, and a model's `[member, row, time, size]` predictions of their next observations.

    Attributes:
        ahead: The steps after which the model is shown a real observation again.
        frames: For images: the real ones, the imagined ones, and how many the model had seen.
    """

    batch: Trajectories
    predicted: np.ndarray
    ahead: int
    frames: tuple[np.ndarray, np.ndarray, int] | None = None


@runtime_checkable
class WorldModel(Protocol):
    """A policy with a model of its own that predicts observations."""

    def open_loop(
        self, params: Params, batch: Trajectories, steps: int, rng: np.random.Generator
    ) -> OpenLoop: ...


class Policy(ABC):
    """A policy holds no weights: each call is given them.

    With parameters of one policy, observations may have any leading axes. With parameters that
    have a leading task axis, observations are `[task, row, size]`. `xp` is NumPy beside the
    simulator and `meta_mb.ops.xp` in compiled code.

    An observation first goes through `remember`, and `distribution` and `act` take what that
    gives. For a policy that is not `recurrent`, that is the observation itself.

    Attributes:
        kind: Stands for this very class in snapshots. A subclass does not inherit it, as it may
            act otherwise, so only its method or its user can build it again.
        roles: Those of `networks` that are part of it.
        plans: Each action costs a search in a dynamics model, whose parameters are the policy's.
        searches: Each action costs a tree search in a latent model.
        context_size: Of a task's code, which follows the observation in what `act` takes.
    """

    kind: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("policy", "encoder")
    networks = STOCK
    recurrent = plans = searches = False
    stochastic = True
    context_size = 0

    def __init__(self, spec: EnvSpec) -> None:
        self.spec = spec

    @property
    def images(self) -> list[Image]:
        """Those that it encodes as such. All of an image's pixels are standardised alike."""
        return []

    def description(self) -> PolicyDescription | None:
        """What `from_sections` needs, for a class that has a `kind`."""
        if "kind" not in vars(type(self)):
            return None
        return PolicyDescription(self.kind, self.sections(), self.networks.given(*self.roles))

    def sections(self) -> dict[str, Any]:
        """Its settings as JSON, by the names of their sections."""
        raise NotImplementedError

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> "Policy":
        raise NotImplementedError

    @abstractmethod
    def init(self, rng: np.random.Generator) -> Params:
        """New parameters."""

    def trainable(self, params: Params) -> Params:
        """The parameters that gradients change."""
        return params

    def scaled(self, params: Params, obs: Array, xp: Any = np) -> Array:
        """Normalised observations, as the policy's networks, and its critics, take them."""
        return obs

    def with_scaling(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        """Parameters that standardise observations by these statistics, if the policy can."""
        return params

    def rescaled(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        """As `with_scaling`, for a trained policy: it must go on acting as before."""
        return params

    def within(self, spec: EnvSpec) -> "Policy":
        """The policy for an environment. Only one that plans needs that environment's rules."""
        return self

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array | None:
        """The recurrent state in which each of these observations would begin an episode."""
        return None

    def with_reward(self, state: Array, rewards: Array) -> Array:
        """The recurrent state, once it is known what each row's last action has earned."""
        return state

    def next_episode(self, params: Params, obs: Array, state: Array) -> Array:
        """The recurrent state in which to begin another episode of the same task."""
        return self.first_state(params, obs)

    def after_episodes(self, params: Params, batch: Trajectories) -> Params:
        """For a policy that infers its task: parameters that know what these episodes showed.

        Both have a leading task axis.
        """
        raise UserError(f"a {type(self).__name__} infers nothing from episodes")

    def remember(
        self, params: Params, obs: Array, state: Array | None, xp: Any = np
    ) -> tuple[Array, Array | None]:
        """What to act on, and the next recurrent state. None stands for the first state."""
        return obs, None

    def hidden(self, params: Params, obs: Array, xp: Any = np) -> Array:
        """The last hidden layer, which a value head reads. It takes what `remember` gives."""
        raise UserError(f"a {type(self).__name__} has no hidden layer for a value head")

    def own_loss(self, obs: Array, features: Array, xp: Any = np) -> Array | None:
        """By step, the auxiliary loss of a predictor within it, given what `remember` gave."""
        return None

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator | None) -> np.ndarray:
        """What `act` needs for observations with these leading axes. Zeros if there is no `rng`."""
        shape = (*shape, self.spec.action_width)
        if rng is None or not self.stochastic:
            return np.zeros(shape, np.float32)
        if self.spec.discrete:
            return rng.gumbel(size=shape).astype(np.float32)
        return rng.standard_normal(shape, np.float32)

    def step(
        self, params: Params, obs: np.ndarray, state: np.ndarray | None, noise: np.ndarray
    ) -> Acted:
        """`remember` and `act`, beside the real environment."""
        features, state = self.remember(params, obs, state)
        return *self.act(params, features, noise), state

    @abstractmethod
    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        """The parameters of the distribution over samples, as `ops.distributions` reads them."""

    @abstractmethod
    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        """Actions in the environment's units, and the `extras` that `Trajectories` keeps.

        `noise` is standard normal, or Gumbel for discrete actions. Zeros give the likeliest action.
        """


class SteppingPolicy(Policy):
    """Acts only beside the real environment, as one that plans does. Gradients never pass it."""

    recurrent = True

    @abstractmethod
    def step_rows(
        self, params: Params, obs: np.ndarray, state: np.ndarray, noise: np.ndarray
    ) -> Acted:
        """`step` for the parameters of one policy, and `[row, size]` arrays."""

    def step(
        self, params: Params, obs: np.ndarray, state: np.ndarray | None, noise: np.ndarray
    ) -> Acted:
        memory: Any = self.first_state(params, obs) if state is None else state
        if obs.ndim == 2:
            return self.step_rows(params, obs, memory, noise)
        tasks = enumerate(zip(obs, memory, noise, strict=True))
        each = (self.step_rows(take(params, i), *rows) for i, rows in tasks)
        actions, extras, states = zip(*each, strict=True)
        stacked = {name: np.stack([x[name] for x in extras]) for name in extras[0]}
        return np.stack(actions), stacked, np.stack(states)

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        raise UserError(f"a {type(self).__name__} has no distribution for an algorithm to train")

    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        raise UserError(f"only its own method can train a {type(self).__name__}")


def check_weights(params: Params) -> None:
    """Refuse parameters that are not finite. A discrete choice or a planner would hide them."""
    for name, x in params.items():
        is_blind = name.endswith(("obs_scale", "context_scale")) and np.isposinf(x).all()
        if not (is_blind or np.isfinite(x).all()):
            raise RunError(
                f"the policy's weights hold NaN or infinity (in {name}), so it cannot act"
            )


def check_actions(actions: np.ndarray, extras: dict[str, np.ndarray]) -> None:
    logits = extras.get("logits", extras.get("factors", 0))
    if not np.isfinite(actions).all() or np.isnan(logits).any():
        raise RunError("the policy chose a NaN or infinite action")
