"""A policy together with its parameters, as users hold it."""

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core import EnvSpec, Method, Params, UserError
from meta_mb.core.arrays import as_json
from meta_mb.core.history import advanced, begun
from meta_mb.networks.network import STOCK, Networks
from meta_mb.policies.masks import masked_step
from meta_mb.policies.policy import Policy, check_actions, check_weights
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.snapshots import Snapshot, read_snapshot, write_snapshot

STUDENT = "student_"
"""The prefix under which a snapshot holds the student's parameters, beside the policy's."""

_MOST_STATELESS_CALLS = 10


class OwnParts(NamedTuple):
    """What adapting and diagnosing need again, if the run was given its own.

    Attributes:
        planner: Builds a method's own planner again, with the rules of an environment.
    """

    processor: Any = None
    adaptation: Any = None
    networks: Networks = STOCK
    method: Method | str | None = None
    planner: Callable[[EnvSpec], Policy] | None = None


class TrainedPolicy:
    """A policy with its parameters, and the record of the run that they came from.

    Attributes:
        adapted: None, or the `task` that the policy was adapted to and the number of `steps`.
        is_student: Whether `student` gave it.
        contents: What its snapshot says of it.
        parts: The user's own objects that were passed to `load_policy`.
    """

    def __init__(
        self,
        policy: Policy,
        snapshot: Snapshot,
        parts: OwnParts | None = None,
        seed: int | None = None,
    ) -> None:
        self.policy, self.params, self.record = policy, snapshot.arrays["policy"], snapshot.record
        self.adapted = snapshot.adapted
        self.contents = snapshot.contents
        self.parts = parts or OwnParts()
        self.is_student, self._has_checked_weights = snapshot.is_student, False
        self.snapshot, self._seed, self._rng = snapshot, seed, np.random.default_rng(seed)
        self._stateless_calls = 0

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        *,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, in the environment's own units.

        The signature is that of Stable-Baselines3. The second result is the next `state` of a
        policy with a history or a memory, and None for any other. `episode_start` clears the state
        where it is true; for a policy that adapts by remembering, that is where a new task begins.
        No option is chosen that is false in `action_masks`.
        """
        obs, spec = self._checked(observation), self.policy.spec
        rows, memory = self._recalled(np.atleast_2d(obs), state, episode_start)
        noise = self.policy.noise((len(rows),), None if deterministic else self._rng)
        if not self._has_checked_weights:
            check_weights(self.params)
            self._has_checked_weights = True
        forbidden = None if action_masks is None else self._forbidden(action_masks, len(rows))
        actions, extras, state = masked_step(
            self.policy, self.params, rows, memory, noise, forbidden
        )
        check_actions(actions, extras)
        if spec.history:
            kept = [rows, actions] if state is None else [rows, actions, state]
            state = np.concatenate(kept, axis=1, dtype=np.float32)
        return spec.unflatten(actions if obs.ndim == 2 else actions[0]), state

    def save(self, path: PathLike) -> Path:
        """Write the policy alone to a `.npz` snapshot, which `load_policy` opens."""
        check_policy_file(Path(path))
        write_snapshot(Path(path), dataclasses.replace(self.snapshot, resumable=False))
        return Path(path)

    def adapted_to(self, task: Any, steps: int, params: Params) -> "TrainedPolicy":
        """The same policy with the parameters that adapting gave it."""
        adapted = {"task": as_json(task), "steps": steps}
        snapshot = dataclasses.replace(self.snapshot, arrays={"policy": params}, adapted=adapted)
        return TrainedPolicy(self.policy, snapshot, self.parts, self._seed)

    def student(self) -> "TrainedPolicy":
        """The policy that was distilled from this one, to act without advice."""
        if self.is_student:
            return self
        if not (params := student_of(self.params)):
            raise UserError("only a run on levels with a teacher has a student")
        snapshot = dataclasses.replace(self.snapshot, arrays={"policy": params}, is_student=True)
        return TrainedPolicy(self.policy, snapshot, self.parts, self._seed)

    def within(self, spec: EnvSpec) -> "TrainedPolicy":
        """The same policy. A planner then plans with the rules of this environment."""
        if (policy := (self.parts.planner or self.policy.within)(spec)) is self.policy:
            return self
        return TrainedPolicy(policy, self.snapshot, self.parts, self._seed)

    def _recalled(self, obs: np.ndarray, state: Any, episode_start: Any) -> tuple[np.ndarray, Any]:
        """What the policy sees, and its own memory.

        With a history, `state` begins with what it saw last and the action that it then chose.
        """
        spec = self.policy.spec
        seen = begun(spec, obs) if spec.history else obs
        memory = self.policy.first_state(self.params, seen)
        self._stateless_calls += 1
        if state is not None or episode_start is not None:
            self._stateless_calls = 0
        elif spec.history and self._stateless_calls == _MOST_STATELESS_CALLS:
            warnings.warn(
                f"this policy needs its last {spec.history} steps, but predict() is never given "
                "its state. Write: action, state = policy.predict(observation, state)",
                stacklevel=3,
            )
        edges = np.cumsum([spec.observation_size, spec.action_size]) * bool(spec.history)
        shape = len(obs), int(edges[-1]) + (0 if memory is None else memory.shape[-1])
        if state is None or not shape[1]:
            return seen, memory
        if np.shape(state) != shape:
            raise UserError(f"the state must have shape {shape}, not {np.shape(state)}")
        fresh = np.reshape(False if episode_start is None else episode_start, (-1, 1))
        before, action, kept = np.split(np.asarray(state, np.float32), edges, axis=1)
        if spec.history:
            seen = np.where(fresh, seen, advanced(spec, before, action, obs))
            memory = self.policy.first_state(self.params, seen)
        return seen, None if memory is None else np.where(fresh, memory, kept)

    def _forbidden(self, masks: Any, rows: int) -> np.ndarray:
        if not (spec := self.policy.spec).discrete:
            raise UserError("action_masks are for discrete actions")
        try:
            return np.broadcast_to(spec.forbidden_by(masks), (rows, spec.action_width))
        except ValueError as error:
            raise UserError(f"action_masks do not fit the observations: {error}") from None

    def _checked(self, obs: Any) -> np.ndarray:
        try:
            obs = self.policy.spec.flatten(obs).astype(np.float32)
        except ValueError as error:
            wrapper = self.contents.wrapper
            cure = f"; wrap the environment in meta_mb.{wrapper}" if wrapper else ""
            raise UserError(f"{error}{cure}") from None
        if obs.ndim > 2:
            raise UserError(f"a batch of observations must have one axis, not {obs.ndim - 1}")
        if not np.isfinite(obs).all():
            raise UserError("the observation holds NaN or infinity")
        return obs


def check_policy_file(path: Path) -> None:
    """Refuse to write a lone policy over anything but another one."""
    check_output(path, (".npz",))
    if path.exists():
        try:
            is_policy = "executor" not in read_snapshot(path).arrays
        except UserError:
            is_policy = False
        if not is_policy:
            raise UserError(f"{path} holds something else than a saved policy; choose another name")


def student_of(params: Params) -> Params:
    """The student's parameters among a run's. Empty if it has none."""
    return {k.removeprefix(STUDENT): x for k, x in params.items() if k.startswith(STUDENT)}
