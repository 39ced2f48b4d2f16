"""A teacher, and the wrapper that adds its advice to observations."""

import warnings
from typing import Any, Protocol, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.errors import describe
from meta_mb.core.imports import import_object
from meta_mb.core.layout import parts
from meta_mb.core.settings import AdviceSettings
from meta_mb.environments.spaces import describe_env

TEACHER_ACTION = "teacher_action"
"""In `info`, followed by `.0`, `.1`, ...: what the teacher would have done in that step."""


class Teacher(Protocol):
    """Knows what to do in one copy of an environment. Its class is called with that copy.

    For advice of the kind `subgoal`, it also has a number `subgoal_size` and a method
    `subgoal()`, which gives so many numbers for the observation that it last advised on.
    """

    def reset(self) -> None:
        """An episode has begun."""

    def advise(self, obs: Any, last_action: Any) -> Any:
        """The action to take. `last_action` is what the agent really did, or None at first."""


class Advised(gym.Wrapper[dict[str, Any], Any, Any, Any]):
    """Gives an advised policy its inputs.

    An observation is a dict of the `observation`, the `last_action`, the `last_reward` and the
    `advice`, which ends in a 1 if there is any and is all zeros otherwise. `info` gains the
    step's `agreement` with the teacher. A teacher that raises an error, or advises what is no
    action, is silent for the rest of that episode.

    Args:
        teacher: By default the one that the settings name.
        silent: Never ask the teacher.
        subgoal_size: Of subgoals, if there is no teacher to say it.
        settings: The run's section `advice`.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        teacher: Teacher | str = "auto",
        silent: bool = False,
        subgoal_size: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__(env)
        named = {"teacher": teacher} if isinstance(teacher, str) else {}
        self.settings, self.silent = AdviceSettings().merged(settings | named), silent
        self.teacher = _find(self.settings.teacher, env) if isinstance(teacher, str) else teacher
        self._spec = describe_env(env, horizon=1)
        self._size = width = self._spec.action_width
        if self.settings.kind == "subgoal":
            has_subgoals = hasattr(self.teacher, "subgoal")
            self._size = getattr(self.teacher, "subgoal_size", 0) if has_subgoals else subgoal_size
            if not self._size or (self.teacher is not None and not has_subgoals):
                raise UserError(
                    "advice.kind subgoal needs a teacher with subgoal_size and subgoal()"
                )
        sizes = {"last_action": width, "last_reward": 1, "advice": self._size + 1}
        added = [(name, spaces.Box(-np.inf, np.inf, (size,))) for name, size in sizes.items()]
        self.observation_space = spaces.Dict([("observation", env.observation_space), *added])

    @classmethod
    def for_policy(cls, policy: Any, env: gym.Env[Any, Any]) -> "Advised":
        """With the advice that a loaded policy was trained on. For a student, with none."""
        if (advice := policy.contents.advice) is None:
            raise UserError(f"a policy of {policy.record.method} takes no advice")
        changes = {"teacher": "none"} if policy.is_student else {}
        size = advice_size(policy.policy.spec)
        return cls(env, subgoal_size=size, **advice | changes)

    def reset(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(**options)
        if options.get("seed") is not None or not hasattr(self, "_rng"):
            self._rng = np.random.default_rng([options.get("seed") or 0, 1])
        self._is_withheld = self._rng.random() < self.settings.dropout
        self._has_failed, self._advised = False, None
        return self._inputs(obs, None, 0.0, self._advice(obs, None)), info

    def step(self, action: Any) -> tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        info = dict(info)
        if self._advised is not None:
            gaps = np.abs(self._encoded(action) - self._encoded(self._advised))
            info["agreement"] = gaps.max() <= (
                0 if self._spec.discrete else self.settings.tolerance
            )
            info |= {f"{TEACHER_ACTION}.{i}": x for i, x in enumerate(self._advised)}
        if self.teacher is not None and not self.silent:
            info["teacher_failed"] = self._has_failed
        advice = None if terminated or truncated else self._advice(obs, action)
        return self._inputs(obs, action, reward, advice), reward, terminated, truncated, info

    def _inputs(self, obs: Any, action: Any, reward: Any, advice: Any) -> dict[str, Any]:
        width = self._spec.action_width
        return {
            "observation": obs,
            "last_action": np.zeros(width, np.float32) if action is None else self._encoded(action),
            "last_reward": np.array(reward, np.float32).reshape(1),
            "advice": np.array(
                np.zeros(self._size + 1) if advice is None else [*advice, 1], np.float32
            ),
        }

    def _encoded(self, action: Any) -> np.ndarray:
        return self._spec.encode(np.ravel(action)).astype(np.float32)

    def _advice(self, obs: Any, last_action: Any) -> np.ndarray | None:
        """Ask the teacher, and give what the policy may see of its answer."""
        before, self._advised = self._advised, None
        if self.teacher is None or self.silent or self._has_failed:
            return None
        try:
            self._advised, subgoal = self._ask(self.teacher, obs, last_action)
        except Exception as error:
            self._has_failed = True
            warnings.warn(
                f"the teacher failed, so an episode goes on without it: {describe(error)}",
                stacklevel=1,
            )
            return None
        if self.settings.dropout_unit == "step":
            self._is_withheld = self._rng.random() < self.settings.dropout
        action = before if self.settings.kind == "last_action" else self._advised
        if self._is_withheld or action is None:
            return None
        return self._encoded(action) if subgoal is None else subgoal

    def _ask(self, teacher: Any, obs: Any, last_action: Any) -> tuple[Any, np.ndarray | None]:
        if last_action is None:
            teacher.reset()
        spec, action = self._spec, np.ravel(teacher.advise(obs, last_action)).astype(float)
        is_choice = not spec.discrete or action.tolist() in [[x] for x in self._choices()]
        if action.size != spec.action_size or not np.isfinite(action).all() or not is_choice:
            raise ValueError(f"its advice is no action of {self.action_space}")
        subgoal = None
        if self.settings.kind == "subgoal":
            subgoal = np.ravel(teacher.subgoal()).astype(float)
            if subgoal.size != self._size or not np.isfinite(subgoal).all():
                raise ValueError(f"its subgoal is not {self._size} finite numbers")
        return np.clip(action, spec.action_low, spec.action_high), subgoal

    def _choices(self) -> range:
        return range(int(self._spec.action_low[0]), int(self._spec.action_high[0]) + 1)


def advice_size(spec: EnvSpec) -> int:
    """How many numbers a piece of advice has in these observations."""
    place = parts(spec.layout or {})["advice"][0]
    return place.stop - place.start - 1


def _find(name: str, env: gym.Env[Any, Any]) -> Teacher | None:
    """The teacher that a setting names. An environment offers its own by `make_teacher()`."""
    if name == "none" or (name == "auto" and not env.has_wrapper_attr("make_teacher")):
        return None
    try:
        teacher = (
            env.get_wrapper_attr("make_teacher")() if name == "auto" else import_object(name)(env)
        )
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"cannot build the teacher: {describe(error)}") from error
    if not (hasattr(teacher, "reset") and hasattr(teacher, "advise")):
        raise UserError("a teacher needs the methods reset() and advise(obs, last_action)")
    return teacher
