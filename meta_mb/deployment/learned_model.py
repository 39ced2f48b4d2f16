"""A run's dynamics model as a tool, in NumPy and in the environment's own units."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from meta_mb.core import Params, UserError
from meta_mb.core.arrays import take
from meta_mb.core.history import advanced, begun
from meta_mb.core.prior import Prior, PriorFunction
from meta_mb.core.settings import ModelSettings
from meta_mb.core.spec import TransitionFunction, passed_rules
from meta_mb.deployment.calibration import Support, pooled_std, std_factors
from meta_mb.evaluation.loading import stored_prior
from meta_mb.networks.context import ContextEncoder, side_by_side
from meta_mb.networks.ensemble import EnsembleNetwork
from meta_mb.networks.network import STOCK, Networks, checked_networks
from meta_mb.runs import read_snapshot
from meta_mb.runs.files import PathLike
from meta_mb.runs.snapshots import Snapshot

_CALIBRATION_ROWS = 10_000
_DIFFERENCE = 1e-4  # of an input's standard deviation


def load_model(
    run: PathLike,
    *,
    networks: Networks = STOCK,
    prior: PriorFunction | None = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
) -> "LearnedModel":
    """Load the dynamics ensemble of a run folder or a snapshot file.

    Args:
        networks, prior: Those that the run was given.
        reward, terminated: For `as_env`, in place of the learned or the given ones.
    """
    snapshot = read_snapshot(run)
    record, executor = snapshot.record, snapshot.arrays.get("executor", {})
    params = executor.get("slots", {}).get("model", {}).get("message")
    if not params or "residual" not in params or "model" not in record.settings:
        raise UserError(
            f"this snapshot of {record.method} holds no fitted dynamics ensemble; "
            "docs/models.md names the methods that have one"
        )
    if "model" in snapshot.contents.own_parts:
        raise UserError("the run's model is of a class of its own, whose code is not stored")
    for role in {"model_network", "encoder_network"} & record.components.keys():
        if role not in checked_networks(networks).by_role():
            raise UserError(
                f"the snapshot holds the weights of a {record.components[role]}, whose code is not "
                "stored. Pass it again: load_model(run, networks=...)"
            )
    prior_of_run = stored_prior(snapshot, prior, "load_model")
    return LearnedModel(snapshot, params, networks, prior_of_run, passed_rules(reward, terminated))


class LearnedModel:
    """Each method takes one observation and action, or batches of them with any leading axes.

    A model with a `history` takes a *state* wherever it takes an observation: the vector that
    `begin` and `advance` give. A plain observation stands for the start of an episode.

    Attributes:
        observation_names, action_names: Those of an imported table's columns, or else numbers.
        history: The past steps in a state.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        params: Params,
        networks: Networks,
        prior: Prior | None,
        rules: Mapping[str, TransitionFunction],
    ) -> None:
        self.snapshot, self.spec, self.networks = snapshot, snapshot.spec, networks
        self.params, self.prior, self.rules = params, prior, rules
        self.settings = ModelSettings().merged(snapshot.record.settings["model"])
        self.network = EnsembleNetwork(self.spec, self.settings, networks)
        self.observation_names = self.spec.names_of_observations()
        self.action_names, self.history = self.spec.names_of_actions(), self.spec.history
        ranking = np.argsort(np.square(params["residual"]).mean(axis=1), kind="stable")
        self._elites = np.sort(ranking[: self.settings.elites])
        self.members = take(params, self._elites)
        self._size, self._code = (
            self.spec.plain.observation_size,
            np.zeros(self.network.hidden_size),
        )

    def predict(self, obs: Any, action: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the next observation, and its calibrated standard deviation."""
        states, actions, shape = self._rows(obs, action)
        means, stds, _ = self.outcomes(states[None], actions, self.first_hidden(len(states)))
        factors, support = self._calibration
        outside = support.excess(self._inputs(states, actions))[:, None]
        unit = self.members["delta_scale"].mean(axis=0)
        std = np.hypot(factors * pooled_std(means, stds), outside * unit)
        return tuple(x[:, : self._size].reshape(*shape, -1) for x in (means.mean(axis=0), std))

    def rollout(self, obs: Any, actions: Any) -> np.ndarray:
        """The observation after each of `[..., step, size]` actions, as the members' mean."""
        actions = self._array(actions, "actions")
        if self.spec.action_size == 1 and (actions.ndim == 1 or actions.shape[-1:] != (1,)):
            actions = actions[..., None]
        if actions.ndim < 2 or not actions.shape[-2]:
            raise UserError(
                f"the actions must be [step, {self.spec.action_size}], not {actions.shape}"
            )
        states, _, shape = self._rows(obs, actions[..., 0, :])
        steps = np.broadcast_to(actions, (*shape, *actions.shape[-2:])).reshape(
            len(states), -1, actions.shape[-1]
        )
        hidden, predicted = self.first_hidden(len(states)), []
        states = np.repeat(states[None], len(self._elites), axis=0)
        for action in steps.swapaxes(0, 1):
            chosen = np.stack([self._chosen(x, action) for x in states])
            means, _, hidden = self.outcomes(states, chosen, hidden)
            states = advanced(self.spec, states, chosen, means[..., : self._size])
            predicted.append(states[..., : self._size].mean(axis=0))
        return np.stack(predicted, axis=1).reshape(*shape, -1, self._size)

    def linearize(self, obs: Any, action: Any) -> tuple[np.ndarray, np.ndarray]:
        """A = ∂f/∂s and B = ∂f/∂a, where s′ = f(s, a) is the mean. With a history, s is a state."""
        if self.spec.discrete:
            raise UserError("discrete actions have no derivative")
        given = self._array(action, "action")
        states, _, shape = self._rows(obs, given)
        size, actions = states.shape[1], np.broadcast_to(given, (*shape, self.spec.action_size))
        points = np.c_[states, actions.reshape(len(states), -1)]
        steps = _DIFFERENCE * np.minimum(self.members["input_scale"][0], 1e6).astype(float)
        near = points[:, None, None] + np.stack([np.diag(steps), -np.diag(steps)])
        states, actions = np.split(near.reshape(-1, len(steps)), [size], axis=1)
        chosen = self._chosen(states, actions)
        means = self.outcomes(states[None], chosen, self.first_hidden(len(states)))[0].mean(axis=0)
        after = advanced(self.spec, states, chosen, means[:, : self._size]).reshape(
            *near.shape[:3], -1
        )
        slopes = ((after[:, 0] - after[:, 1]) / (2 * steps[:, None])).swapaxes(1, 2)
        slopes = slopes.reshape(*shape, size, -1)
        return slopes[..., :size], slopes[..., size:]

    def begin(self, obs: Any) -> np.ndarray:
        """The state in which an episode begins with this observation."""
        return self._state(obs)

    def advance(self, state: Any, action: Any, next_obs: Any) -> np.ndarray:
        """The state after a real step."""
        states, actions, shape = self._rows(state, action)
        following = self._state(next_obs)[..., : self._size].reshape(len(states), -1)
        return advanced(self.spec, states, actions, following).reshape(*shape, -1)

    def infer_task(self, obs: Any, actions: Any, rewards: Any, next_obs: Any) -> None:
        """For a model with a context: predict from now on for the task that these steps show."""
        if not self.settings.context_size:
            raise UserError("this model has no context encoder")
        encoder = ContextEncoder.of_model(self.spec, self.settings)
        states, chosen, _ = self._rows(obs, actions)
        following = self._state(next_obs).reshape(len(states), -1)
        steps = encoder.transitions(
            states, chosen, self._array(rewards, "rewards").ravel(), following
        )
        count = encoder.steps_remembered(np.array([len(steps)]))
        self._code = side_by_side(encoder.sampled_code(self.params, steps[None], count))[0]

    def as_env(self, noise: bool = True) -> Any:
        """A Gymnasium environment that steps the model, from the data's starts."""
        from meta_mb.deployment.model_env import ModelEnv  # this loads Gymnasium

        return ModelEnv.of(self, noise)

    def first_hidden(self, rows: int) -> np.ndarray:
        """`[member, row, size]`: a recurrent layer's state as an episode begins, or the code."""
        return np.tile(self._code, (len(self._elites), rows, 1))

    def outcomes(
        self, states: np.ndarray, actions: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each member's mean, uncalibrated standard deviation and next hidden state."""
        members, network = self.members, self.network
        actions = np.broadcast_to(actions, (*states.shape[:-1], actions.shape[-1]))
        inputs = network.inputs(members, states, actions, np)
        features, hidden = network.remember(members, inputs, hidden, np)
        means, stds = network.outcome(members, states, features, np)
        return means, np.broadcast_to(stds, means.shape), hidden

    @cached_property
    def data(self) -> dict[str, np.ndarray]:
        """What it was fitted to. Only a run's newest snapshot has that."""
        stages = self.snapshot.arrays["executor"].get("stages", {})
        return stages.get("fit", {}).get("learner", {}).get("buffer", {}).get("columns", {})

    @cached_property
    def _calibration(self) -> tuple[Any, Support]:
        if not self.data:
            warnings.warn(
                "this snapshot holds no data, so the standard deviation is not calibrated; load "
                "the run's folder instead",
                stacklevel=4,
            )
            mean, scale = (self.members[x][0].astype(float) for x in ("input_mean", "input_scale"))
            return 1.0, Support(mean, np.diag(1 / scale), 3 * np.sqrt(len(mean)))
        count = len(self.data["actions"])
        rows = np.unique(np.linspace(0, count - 1, _CALIBRATION_ROWS).astype(int))
        data = {name: x[rows] for name, x in self.data.items()}
        states, actions = (data[x].astype(float) for x in ("observations", "actions"))
        means, stds, _ = self.outcomes(states[None], actions, 0 * self.first_hidden(len(rows)))
        real, held_out = (
            self.network.after(take(self.members, 0), data, np),
            data["held_out"].T[self._elites],
        )
        return std_factors(means, stds, real, held_out), Support.of(self._inputs(states, actions))

    def _inputs(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.c_[states, self.network.encoded(actions, np)]

    def _rows(self, obs: Any, action: Any) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """States and actions as the networks take them, and the leading axes that they had."""
        states, actions, size = (
            self._state(obs),
            self._array(action, "action"),
            self.spec.action_size,
        )
        if size == 1 and actions.shape[-1:] != (1,):
            actions = actions[..., None]
        if actions.shape[-1:] != (size,):
            raise UserError(f"an action must be {size} number(s), not of shape {actions.shape}")
        try:
            shape = np.broadcast_shapes(states.shape[:-1], actions.shape[:-1])
        except ValueError:
            raise UserError("the observations and the actions differ in number") from None
        states, actions = (
            np.broadcast_to(x, (*shape, x.shape[-1])).reshape(-1, x.shape[-1])
            for x in (states, actions)
        )
        return states, self._chosen(states, actions), shape

    def _chosen(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """A run with a prior has modelled its corrections."""
        return self.prior.chosen(states[:, : self._size], actions) if self.prior else actions

    def _state(self, obs: Any) -> np.ndarray:
        spec, obs = self.spec, _by_name(obs, self.observation_names)
        is_flat = not isinstance(obs, Mapping | tuple) and np.shape(obs)[-1:] in (
            (self._size,),
            (spec.observation_size,),
        )
        try:
            flat = self._array(obs if is_flat else spec.flatten(obs), "observation")
        except ValueError as error:
            raise UserError(str(error)) from None
        if flat.shape[-1] == spec.observation_size:
            return flat
        return np.concatenate([flat, begun(spec, flat)[..., self._size :]], axis=-1)

    def _array(self, values: Any, name: str) -> np.ndarray:
        values = _by_name(values, self.action_names) if name.startswith("action") else values
        try:
            array = np.asarray(values, float)
        except (TypeError, ValueError):
            raise UserError(f"the {name} must be numbers") from None
        if not np.isfinite(array).all():
            raise UserError(f"the {name} holds NaN or infinity")
        return array


def _by_name(values: Any, names: Sequence[str]) -> Any:
    """The named columns of a DataFrame or entries of a Series, if it has them all."""
    labels = values.axes[-1] if hasattr(values, "axes") else ()
    return values[list(names)] if set(names) <= set(labels) else values
