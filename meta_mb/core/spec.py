"""What components need to know of an environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from meta_mb.core.actions import mask_parts, unflattened
from meta_mb.core.arrays import Array
from meta_mb.core.errors import UserError
from meta_mb.core.images import Image, images_in
from meta_mb.core.layout import Layout, entry_names, flattened, restored

TransitionFunction = Callable[[Array, Array, Array, Any], Array]
"""`f(obs, action, next_obs, xp)`, for any leading axes, written against the namespace `xp`."""


ActionKind = Literal["bounded", "unbounded", "discrete", "multi-discrete"]


def passed_rules(reward: Any, terminated: Any) -> dict[str, Any]:
    """Those of the two `TransitionFunction`s that the user passed, by name."""
    rules = {k: x for k, x in {"reward": reward, "terminated": terminated}.items() if x is not None}
    for name, rule in rules.items():
        if not callable(rule):
            raise UserError(
                f"{name} must be a function (obs, action, next_obs, xp), not {rule!r}; the setting "
                f"model.{name} takes text"
            )
    return rules


@dataclass(frozen=True, eq=False)
class EnvSpec:
    """An environment's sizes, bounds and time limit, and its rules if it states them.

    Each entry of a `discrete` action is a *factor*: a whole number from `action_low` to
    `action_high`. Observations and actions are vectors here; `layout` and `action_layout` give
    their form in an environment whose own are not. Where wrappers may repeat or skip steps, the
    `horizon` is not exact, and real episodes may be truncated earlier or later. One that is not
    imposed is the environment's own. With a `history`, the vectors go on as `core.history` says;
    `layout` and the rules are still those of the `plain` observations. An environment that
    `is_family` has tasks to sample and set. The names are those of a table's columns.
    Where a wrapper has lengthened the vector, `inner_layout` is that of its beginning.
    """

    observation_size: int
    action_low: np.ndarray
    action_high: np.ndarray
    horizon: int
    reward: TransitionFunction | None = None
    terminated: TransitionFunction | None = None
    discrete: bool = False
    layout: Layout | None = None
    action_layout: Layout | None = None
    has_exact_horizon: bool = True
    is_horizon_imposed: bool = True
    history: int = 0
    is_family: bool = False
    observation_names: Sequence[str] = ()
    action_names: Sequence[str] = ()
    inner_layout: Layout | None = None

    @cached_property
    def plain(self) -> "EnvSpec":
        """The same without history."""
        if not (steps := self.history):
            return self
        size = (self.observation_size - 1 - steps * self.action_width) // (1 + steps)
        return replace(self, observation_size=size, history=0)

    @cached_property
    def images(self) -> list[Image]:
        return images_in(self.layout or self.inner_layout)

    def with_history(self, steps: int) -> "EnvSpec":
        size = self.plain.observation_size
        size += steps * (size + self.action_width) + (steps > 0)
        return replace(self, observation_size=size, history=steps)

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @cached_property
    def options(self) -> np.ndarray:
        """`[factor, place]`: true for a discrete action's options. Shorter factors are padded."""
        counts = self.action_high - self.action_low + 1
        return np.arange(counts.max()) < counts[:, None]

    @property
    def action_width(self) -> int:
        """The size of an action as networks see it: a discrete one has a place for each option."""
        return self.options.size if self.discrete else self.action_size

    @property
    def action_kind(self) -> ActionKind:
        if self.discrete:
            return "discrete" if self.action_size == 1 else "multi-discrete"
        return "bounded" if self.bounded().all() else "unbounded"

    def by_factor(self, x: Array, xp: Any = np) -> Array:
        """From `[..., action_width]` to `[..., factor, place]`."""
        return xp.reshape(x, [*(-1 if n is None else n for n in x.shape[:-1]), *self.options.shape])

    def one_hot(self, actions: Array, xp: Any = np) -> Array:
        """Discrete actions as `[..., action_width]` truth values."""
        places = np.arange(self.options.shape[1], dtype=np.float32)
        hot = [actions[..., i : i + 1] == low + places for i, low in enumerate(self.action_low)]
        return hot[0] if len(hot) == 1 else xp.concat(hot, axis=-1)

    def forbidden_by(self, mask: Any) -> np.ndarray:
        """The `[..., action_width]` options that an action mask, or a batch of them, rules out.

        A mask has the factors' options in a row, or is a tuple or dict of them. One that leaves a
        factor no option, as in a last state, rules out none. A wrong size raises a ValueError.
        """
        if isinstance(mask, Mapping) and self.action_layout:
            mask = mask_parts(self.action_layout, mask)
        is_split = isinstance(mask, tuple | list) and len(mask) == self.action_size > 1
        if is_split and [np.shape(x) for x in mask] == [(n,) for n in self.options.sum(axis=1)]:
            mask = np.concatenate(mask)
        allowed, count = np.asarray(mask), self.options.sum()
        if allowed.dtype.kind not in "biuf" or allowed.shape[-1:] != (count,):
            raise ValueError(f"an action mask must be {count} truth values, not {mask!r:.60}")
        padded = np.zeros((*allowed.shape[:-1], *self.options.shape), bool)
        padded[..., self.options] = allowed
        return (~padded & padded.any(axis=-1, keepdims=True)).reshape(*allowed.shape[:-1], -1)

    def random_actions(
        self, leading: tuple[int, ...], rng: np.random.Generator, forbidden: np.ndarray | None
    ) -> np.ndarray:
        """Uniform among those that are allowed."""
        shape = (*leading, self.action_size)
        if forbidden is not None:
            return self.decode(rng.random(forbidden.shape) - forbidden)
        if self.discrete:
            return self.action_low.astype(int) + rng.integers(self.options.sum(axis=1), size=shape)
        return self.decode(rng.uniform(-1, 1, shape).astype(np.float32))

    def unflatten(self, actions: np.ndarray) -> Any:
        """An action, or a batch of them, in the environment's own form and type."""
        if self.action_layout:
            return unflattened(self.action_layout, actions, self.discrete)
        return actions[..., 0].astype(np.int64)[()] if self.discrete else actions.astype(np.float32)

    def flatten(self, obs: Any) -> np.ndarray:
        """The environment's own observation, or a batch of them, as new vectors."""
        return flattened(self.layout or {"box": [self.plain.observation_size]}, obs)

    def unflatten_observations(self, obs: np.ndarray) -> Any:
        """The inverse of `flatten`."""
        return restored(self.layout, obs) if self.layout else obs

    def names_of_observations(self) -> list[str]:
        size = self.plain.observation_size
        return [*self.observation_names] or entry_names(self.layout or {"box": [size]})

    def names_of_actions(self) -> list[str]:
        return [*self.action_names] or [f"action {i}" for i in range(self.action_size)]

    def within(self, low: Sequence[float], high: Sequence[float]) -> "EnvSpec":
        """With other bounds on the actions, as the settings give them. None keeps its own."""
        bounds = {"action_low": low, "action_high": high}
        for name, values in bounds.items():
            if len(values) not in (0, 1, self.action_size):
                raise UserError(f"{name} takes one number, or one for each of {self.action_size}")
        new: Any = {
            k: np.resize(np.array(x, np.float32), self.action_size)
            for k, x in bounds.items()
            if len(x)
        }
        spec = replace(self, **new)
        if (spec.action_low > spec.action_high).any():
            raise UserError(f"action_low {spec.action_low} is above action_high {spec.action_high}")
        return spec

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """Actions as networks see them: one-hot, or with each bounded one spanning [−1, 1]."""
        if self.discrete:
            return self.one_hot(actions)
        center, radius = self.action_frame()
        return (actions - center) / np.where(radius > 0, radius, 1)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The inverse of `encode`, within the bounds."""
        if self.discrete:
            scores = np.where(self.options, self.by_factor(encoded), -np.inf)
            return scores.argmax(axis=-1) + self.action_low.astype(int)
        center, radius = self.action_frame()
        return np.clip(center + radius * encoded, self.action_low, self.action_high)

    def bounded(self) -> np.ndarray:
        """Which actions have both bounds. Some environments write float32's maximum for none."""
        return np.maximum(np.abs(self.action_low), np.abs(self.action_high)) < 1e30

    def action_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and half-range of each action. Where a bound is missing, the latter is 1."""
        bounded = self.bounded()
        low, high = np.where(bounded, self.action_low, -1), np.where(bounded, self.action_high, 1)
        center = np.clip((low + high) / 2, self.action_low, self.action_high)
        return center, (high - low) / 2

    def check_matches(self, other: "EnvSpec") -> None:
        """Refuse an environment that what was learned on this one cannot run in."""
        ours, theirs = (
            f"{spec.plain.observation_size} observations and {spec.action_width} "
            + ("discrete actions" if spec.discrete else "actions")
            for spec in (self, other)
        )
        if ours != theirs:
            raise UserError(f"the snapshot is for {ours}, but the environment has {theirs}")
        if self.history != other.history:
            raise UserError(f"the snapshot has history {self.history}, not {other.history}")
        if self.discrete and not np.array_equal(self.options, other.options):
            ours, theirs = (str(spec.options.sum(axis=1)) for spec in (self, other))
            raise UserError(f"the snapshot is for actions of {ours} options, not of {theirs}")
        if self.layout != other.layout:
            raise UserError(
                f"the snapshot is for observations laid out as {self.layout or 'a vector'}, but "
                f"the environment's are {other.layout or 'a vector'}"
            )

    def to_json(self) -> dict[str, Any]:
        """What a snapshot keeps. Bounds are text, since JSON has no infinity."""
        return {
            "observation_size": self.observation_size,
            "action_low": [repr(float(x)) for x in self.action_low],
            "action_high": [repr(float(x)) for x in self.action_high],
            "horizon": self.horizon,
            "is_horizon_imposed": self.is_horizon_imposed,
            "discrete": self.discrete,
            "layout": self.layout,
            "action_layout": self.action_layout,
            "history": self.history,
            "inner_layout": self.inner_layout,
            "observation_names": [*self.observation_names],
            "action_names": [*self.action_names],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "EnvSpec":
        low, high = (np.array(data[key], np.float32) for key in ("action_low", "action_high"))
        return cls(
            data["observation_size"],
            low,
            high,
            data["horizon"],
            discrete=data["discrete"],
            layout=data["layout"],
            action_layout=data["action_layout"],
            is_horizon_imposed=data["is_horizon_imposed"],
            history=data["history"],
            inner_layout=data["inner_layout"],
            observation_names=data["observation_names"],
            action_names=data["action_names"],
        )
