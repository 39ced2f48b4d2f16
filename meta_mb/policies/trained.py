"""A policy together with its parameters, as users hold it."""

import dataclasses
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core import EnvSpec, Method, Params, UserError
from meta_mb.core.arrays import as_json
from meta_mb.core.prior import Prior
from meta_mb.networks.network import STOCK, Networks
from meta_mb.policies.controller import Controller
from meta_mb.policies.policy import Policy, check_actions, check_weights
from meta_mb.policies.trials import TrialPolicy
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.snapshots import Snapshot, read_snapshot, write_snapshot

STUDENT = "student_"
"""The prefix under which a snapshot holds the student's parameters, beside the policy's."""

_MOST_LACKING_CALLS = 10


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
    prior: Prior | None = None


class TrainedPolicy:
    """A policy with its parameters, and the record of the run that they came from.

    Attributes:
        adapted: None, or the `task` that the policy was adapted to and the number of `steps`.
        is_student: Whether `student` gave it.
        contents: What its snapshot says of it.
        parts: The user's own objects that were passed to `load_policy`.
        extras: What the last `predict` gave beside its actions, such as their distribution.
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
        self._lacking_calls, self.extras = 0, dict[str, np.ndarray]()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        reward: Any = None,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, in the environment's own units.

        The signature extends that of Stable-Baselines3. The second result is the next `state` of a
        policy with a history or a memory, and None for any other.

        Args:
            state: It holds what the policy has inferred of its task, and None forgets that.
            episode_start: Clears the rest of the state, where it is true.
            reward: Of the step before. A policy that infers its task needs it.
            action_masks: No option is chosen that is false in them.
        """
        controller, obs = self._checked(observation)
        policy, rows = controller.policy, np.atleast_2d(obs)
        self._warn_of_omissions(policy, state, episode_start, reward)
        noise = policy.noise((len(rows),), None if deterministic else self._rng)
        if not self._has_checked_weights:
            check_weights(self.params)
            self._has_checked_weights = True
        if state is not None:
            shape = len(rows), controller.state_size(rows)
            if shape[1] and np.shape(state) != shape:
                raise UserError(f"the state must have shape {shape}, not {np.shape(state)}")
            state = np.asarray(state, np.float32) if shape[1] else None
        begins = _by_row(episode_start, "episode_start", len(rows))
        begins = None if begins is None else begins[:, None] > 0
        recalled = controller.recalled(rows, state, begins, _by_row(reward, "reward", len(rows)))
        forbidden = None if action_masks is None else self._forbidden(action_masks, len(rows))
        actions, extras, state = controller.step(*recalled, noise, forbidden)
        check_actions(actions, extras)
        self.extras = extras
        if prior := self.parts.prior:
            own = np.atleast_2d(policy.spec.flatten(observation))[
                :, : prior.spec.plain.observation_size
            ]
            actions = prior.corrected(prior(own), actions)
        return policy.spec.unflatten(actions if obs.ndim == 2 else actions[0]), state

    @property
    def controller(self) -> Controller:
        """It takes the environment's own observations, flattened."""
        if self.contents.adaptation != "memory":
            return Controller(self.policy, self.params)
        return Controller(self._in_trials, self.params)

    @property
    def infers_task(self) -> bool:
        return self.contents.adaptation in ("memory", "context")

    @cached_property
    def _in_trials(self) -> Policy:
        spec, stored = self.policy.spec, self.contents.env_spec
        own = dataclasses.replace(
            spec, observation_size=spec.observation_size - spec.action_width - 2
        )
        return TrialPolicy(self.policy, EnvSpec.from_json(stored) if stored else own)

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

    def _warn_of_omissions(self, policy: Policy, state: Any, begins: Any, reward: Any) -> None:
        """Once, if call after call lacks what the policy needs."""
        infers = self.infers_task and (policy is not self.policy or not self.contents.wrapper)
        is_stateless = state is None and begins is None
        lacks = (is_stateless or reward is None) if infers else is_stateless and policy.spec.history
        self._lacking_calls = self._lacking_calls + 1 if lacks else 0
        if self._lacking_calls == _MOST_LACKING_CALLS:
            why = "infers its task" if infers else f"needs its last {policy.spec.history} steps"
            need = f"{why}, but predict() is never given its state" + " and the reward" * infers
            call = "observation, state" + ", reward=reward" * infers
            message = f"this policy {need}. Write: action, state = policy.predict({call})"
            warnings.warn(message, stacklevel=3)

    def _forbidden(self, masks: Any, rows: int) -> np.ndarray:
        if not (spec := self.policy.spec).discrete:
            raise UserError("action_masks are for discrete actions")
        try:
            return np.broadcast_to(spec.forbidden_by(masks), (rows, spec.action_width))
        except ValueError as error:
            raise UserError(f"action_masks do not fit the observations: {error}") from None

    def _checked(self, obs: Any) -> tuple[Controller, np.ndarray]:
        """An observation that a wrapper has lengthened goes to the policy as it is."""
        controller, size = self.controller, self.policy.spec.observation_size
        if controller.policy is not self.policy and _ends_in(obs, size):
            controller = Controller(self.policy, self.params)
        try:
            obs = controller.policy.spec.flatten(obs).astype(np.float32)
        except ValueError as error:
            wrapper = self.contents.wrapper if controller.policy is self.policy else None
            cure = f"; wrap the environment in meta_mb.{wrapper}" if wrapper else ""
            raise UserError(f"{error}{cure}") from None
        if obs.ndim > 2:
            raise UserError(f"a batch of observations must have one axis, not {obs.ndim - 1}")
        if not np.isfinite(obs).all():
            raise UserError("the observation holds NaN or infinity")
        return controller, obs


def _ends_in(obs: Any, size: int) -> bool:
    """Whether it is one vector of that size, or a batch of them."""
    return isinstance(obs, np.ndarray | list) and np.shape(obs)[-1:] == (size,)


def _by_row(values: Any, name: str, rows: int) -> np.ndarray | None:
    if values is None:
        return None
    try:
        numbers = np.broadcast_to(np.asarray(values, np.float32).ravel(), rows)
    except (TypeError, ValueError):
        raise UserError(
            f"{name} must be one value, or one for each of {rows} observation(s)"
        ) from None
    if not np.isfinite(numbers).all():
        raise UserError(f"{name} holds NaN or infinity")
    return numbers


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
