"""Copies of any Gymnasium environment."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import EnvSpec, RunError, UserError
from meta_mb.core.arrays import narrowed
from meta_mb.core.errors import describe
from meta_mb.core.settings import RobotSettings
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import SeededBatch
from meta_mb.environments.episode_info import numbers_in
from meta_mb.environments.family import TaskFamily
from meta_mb.environments.old_api import CURE
from meta_mb.environments.reconnecting import ConnectionLostError, Env, ReconnectingEnv


class GymBatch(SeededBatch):
    """Steps its copies one after the other. Those that are `built` already come first.

    Attributes:
        masks: By row, the options that the copy's latest action mask forbids.
    """

    def __init__(
        self, build: Callable[[], Env], spec: EnvSpec, robot: RobotSettings, *built: ReconnectingEnv
    ) -> None:
        self._build, self.spec, self.robot = build, spec, robot
        self.size, self.copies = len(built), list(built)
        self.masks: dict[int, np.ndarray] = {}

    def grow(self, size: int) -> None:
        while self.size < size:
            self.copies.append(ReconnectingEnv(self._build, self.robot))
            self.size += 1

    def close(self) -> None:
        with ExitStack() as stack:
            for copy in self.copies:
                stack.callback(copy.close)

    def reset_seeded(
        self, seeds: Sequence[int], rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        def reset(number: int, env: Env) -> Any:
            with nullcontext() if tasks is None else TaskFamily(env).holding(tasks[number]):
                obs, info = parts_of(env.reset(seed=seeds[number]), "reset")
            self._note_mask(rows[number], env, info)
            return obs

        observations = [
            self._observation(self.copies[row].reset(partial(reset, number)), "reset")
            for number, row in enumerate(rows)
        ]
        return self._stacked(observations)

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        return self.masked_rows(rows) if self.masks else None

    def masked_rows(self, rows: np.ndarray) -> np.ndarray:
        nothing = np.zeros(self.spec.action_width, bool)
        return np.array([self.masks.get(row, nothing) for row in rows.tolist()])

    def _note_mask(self, row: int, env: Env, info: Any) -> None:
        if (forbidden := forbidden_options(env, info, self.spec)) is None:
            self.masks.pop(row, None)
        else:
            self.masks[int(row)] = forbidden

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        given = as_given(actions, self.copies[0].env.action_space, self.spec)
        steps = [self._step_one(*each) for each in zip(rows, given, strict=True)]
        obs, rewards, terminated, truncated, infos, failed = zip(*steps, strict=True)
        return BatchStep(
            self._stacked(obs),
            np.array(rewards),
            np.array(terminated),
            np.array(truncated),
            {
                name.replace("/", "."): np.array([info.get(name, np.nan) for info in infos])
                for name in dict.fromkeys(name for info in infos for name in info)
            },
            np.array(failed) if any(failed) else None,
        )

    def _step_one(self, row: int, action: Any) -> tuple[Any, ...]:
        try:
            result = self.copies[row].step(action)
        except ConnectionLostError:
            return np.zeros(self.spec.observation_size), 0.0, False, True, {}, True
        obs, reward, *ends, info = parts_of(result, "step")
        try:
            rest = np.asarray(reward, float).item(), *map(bool, ends), numbers_in(info)
        except (AttributeError, TypeError, ValueError) as error:
            raise RunError(
                f"the environment's step() gave an unusable result: {describe(error)}"
            ) from error
        self._note_mask(row, self.copies[row].env, info)
        if any(ends):
            self.copies[row].note_episode()
        return self._observation(obs, "step"), *rest, False

    @cached_property
    def _dtype(self) -> np.dtype[Any]:
        space = self.copies[0].env.observation_space
        declared = np.dtype(space.dtype if isinstance(space, gym.spaces.Box) else np.float32)
        return np.promote_types(declared, np.float32) if declared.kind == "f" else declared

    def _stacked(self, observations: Sequence[np.ndarray]) -> np.ndarray:
        """In the type that the space declares, until values arrive which that would spoil."""
        values = np.array(observations)
        if self._dtype.kind != "f" and narrowed(values, self._dtype).dtype != self._dtype:
            self._dtype = np.promote_types(values.dtype, np.float32)
        return values.astype(self._dtype, copy=False)

    def _observation(self, obs: Any, method: str) -> np.ndarray:
        """A copy, since an environment may write into the same array again."""
        try:
            if (flat := self.spec.flatten(obs)).ndim > 1:
                raise ValueError("the observation has an axis more than its space")
        except ValueError as error:
            raise RunError(f"after the environment's {method}(), {error}") from error
        return flat


def as_given(actions: np.ndarray, space: gym.Space[Any], spec: EnvSpec) -> Any:
    """Rows of actions in the form and type of the environment's own space."""
    if isinstance(space, gym.spaces.Discrete):
        return actions[:, 0].astype(int).tolist()
    if isinstance(space, gym.spaces.Box):  # float32 may round a bound outwards
        return np.clip(spec.unflatten(actions), space.low, space.high)
    return [spec.unflatten(action) for action in actions]


def forbidden_options(env: Env, info: Any, spec: EnvSpec) -> np.ndarray | None:
    """Gymnasium's tasks put an action mask into `info`, and Stable-Baselines3's have a method."""
    mask = info.get("action_mask") if isinstance(info, dict) else None
    if not spec.discrete:
        if mask is not None and "parts" in (spec.action_layout or {}):
            raise UserError(
                "action masks cannot be obeyed where the action space also has a Box. Make that "
                "part discrete, or take action_mask out of info and let step() ignore such a move"
            )
        return None
    if mask is None and env.has_wrapper_attr("action_masks"):
        mask = found() if callable(found := env.get_wrapper_attr("action_masks")) else found
    try:
        return None if mask is None else spec.forbidden_by(mask).reshape(spec.action_width)
    except ValueError as error:
        raise RunError(f"the environment's action mask is unusable: {error}") from error


def parts_of(result: Any, method: str) -> Any:
    """What `reset` or `step` returned, if that has Gymnasium's form."""
    names = "obs, info" if method == "reset" else "obs, reward, terminated, truncated, info"
    fits = isinstance(result, tuple | list) and len(result) == names.count(",") + 1
    if not fits or (method == "reset" and not isinstance(result[1], Mapping | None)):
        raise UserError(
            f"the environment's {method}() must return ({names}), as in Gymnasium. {CURE}"
        )
    return result
