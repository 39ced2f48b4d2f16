"""An ensemble of MLPs that predict the change in the observation."""

from collections.abc import Collection
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array, inherited, repeat, take
from meta_mb.core.history import advanced
from meta_mb.core.settings import ModelSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.dynamics.impulses import IGNORED_SCALE, are_ignorable
from meta_mb.dynamics.model import DynamicsModel, Transitions
from meta_mb.dynamics.rules import Rule, chosen_rules
from meta_mb.dynamics.termination import TerminationClassifier
from meta_mb.networks.ensemble import EnsembleNetwork, learns_termination
from meta_mb.networks.mlp import per_row
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.networks.terminal_reward import has_terminal_reward, terminal_reward_statistics
from meta_mb.ops import masked_mean, xp
from meta_mb.ops.extra_loss import ExtraLoss, LossBatch, ModelOutputs, as_rows

_LEAST_ERROR = 1e-4  # below this, the log of a mean squared error levels off


class DynamicsEnsemble(DynamicsModel):
    """Each member maps a standardised observation and action to a standardised change.

    A probabilistic member also predicts the standard deviation of that change. A deterministic one
    uses its error on held-out data instead, so that either kind imagines a stumble now and then.

    Rewards and termination come from the functions of `spec`, where it has them. Otherwise the
    reward is one more entry of the change, and a classifier predicts termination.
    The parameters say which is learned, so a run can give a function up without a new model.
    A history is an input only: it is shifted along, not predicted.
    """

    plain_size: int
    extra_loss: ExtraLoss | None = None

    def __init__(
        self,
        spec: EnvSpec,
        settings: ModelSettings | None = None,
        networks: Networks = STOCK,
    ) -> None:
        self.settings = settings or ModelSettings()
        if type(self) is DynamicsEnsemble and (
            self.settings.cell != "none" or self.settings.context_size
        ):
            raise UserError(
                "model.cell needs a RecurrentEnsemble, and model.context_size a ContextEnsemble"
            )
        self.spec, self._rules = chosen_rules(spec, self.settings)
        self.members, self.plain_size = self.settings.members, spec.plain.observation_size
        self.networks, self.network = networks, EnsembleNetwork(spec, self.settings, networks)
        self._termination = TerminationClassifier(self.network.ending_size, self.settings)

    def init(self, rng: np.random.Generator) -> Params:
        is_estimate = getattr(self.spec.reward, "is_estimate", False)
        return self._init(self._rules.keys() - {"reward"} if is_estimate else self._rules, rng)

    def trainable(self, params: Params) -> Params:
        classifier = self._termination.names(params) if learns_termination(params) else []
        return {name: params[name] for name in self.network.module(params).names + classifier}

    def rules(self, params: Params) -> dict[str, TransitionFunction]:
        learned = {
            "reward": self.network.learns_reward(params),
            "terminated": learns_termination(params),
        }
        return {name: getattr(self.spec, name) for name in learned if not learned[name]}

    def without_rule(self, params: Params, name: str, rng: np.random.Generator) -> Params:
        return inherited(self._init(self.rules(params).keys() - {name}, rng), params, (), "model")

    def with_statistics(self, params: Params, data: Transitions) -> Params:
        obs, actions = data["observations"], self.network.encoded(data["actions"], np)
        ending = self._termination_statistics(params, data) if learns_termination(params) else {}
        before = self.network.before(params, obs, np)
        after = self.network.after(take(params, 0) | ending, data, np)
        inputs = RunningMeanStd.of(np.concatenate([obs, actions], 1))
        deltas = RunningMeanStd.of(after - before)
        seen = np.concatenate(
            [after, np.concatenate([before[:, : self.plain_size], after[:, self.plain_size :]], 1)]
        )
        low, high = seen.min(0), seen.max(0)
        margin = self.settings.state_margin * (high - low)
        statistics = {
            "input_mean": inputs.mean,
            "input_scale": inputs.scale(),
            "delta_mean": deltas.mean,
            "delta_scale": deltas.scale(constant=0.0),  # what never changed is predicted not to
            "low": low - margin,
            "high": high + margin,
            **ending,
        }
        if self.settings.ignore_impulses:
            self._ignore_impulses(statistics, params, data)
        statistics = {name: value.astype(np.float32) for name, value in statistics.items()}
        return {**params, **repeat(statistics, self.members)}

    def is_fitted(self, params: Params) -> bool:
        return bool(np.any(params["low"]) or np.any(params["high"]))

    def elites(self, params: Params) -> Params:
        if self.settings.elites is None:
            return params
        ranking = np.argsort(np.square(params["residual"]).mean(axis=1), kind="stable")
        return take(params, np.sort(ranking[: self.settings.elites]))

    def loss(self, params: Params, data: Transitions) -> Array:
        for_classifier = data
        if extra := self.settings.terminal_rows:  # the last rows; it takes as many others too
            for_classifier = {name: x[-2 * extra :] for name, x in data.items()}
            data = {name: x[:-extra] for name, x in data.items()}
        error, log_std = self._errors(params, data)
        if log_std is None:
            losses = tf.square(error)
        else:
            # Weighting the NLL by the std (β-NLL with β = ½, Seitzer et al. 2022) stops a member
            # from giving up on the transitions that it finds hard.
            losses = 0.5 * tf.square(error * tf.exp(-log_std)) + log_std
            losses *= tf.stop_gradient(tf.exp(log_std))
        if self.settings.loss == "log":
            # The gradient of log(MSE), the NLL under each output's best constant variance. So
            # outputs that are mostly noise do not drown the others.
            losses /= tf.stop_gradient(_mean_over_rows(losses, data)) + _LEAST_ERROR
        loss = _mean_over_rows(tf.reduce_sum(losses * self._output_weights(params), -1), data)
        if learns_termination(params):
            outcomes = for_classifier["terminated"], for_classifier.get("rewards")
            losses = self._termination.losses(params, self._endings(for_classifier, xp), *outcomes)
            loss += _mean_over_rows(losses, for_classifier)
        if extra_loss := self.extra_loss:
            valid = data.get("scored", tf.ones_like(data["rewards"], tf.bool))
            loss += extra_loss.weight * extra_loss(*self._loss_inputs(params, data, valid))
        return loss

    def logged(self, params: Params, data: Transitions, valid: Array) -> dict[str, Array]:
        if self.extra_loss is None:
            return {}
        if self.window > 1:  # only a window's last step is held out
            valid = valid[:, None] & (np.arange(self.window) == self.window - 1)
        return {"ExtraModelLoss": self.extra_loss(*self._loss_inputs(params, data, valid))}

    def validate(self, params: Params, data: Transitions, valid: Array) -> tuple[Array, Params]:
        counted = self._counted_outputs(params)
        errors = xp.where(counted > 0, self._errors(params, data)[0], 0.0)
        squared = masked_mean(tf.square(errors[:, -1] if self.window > 1 else errors), valid)
        error = tf.reduce_sum(squared) / tf.maximum(tf.reduce_sum(counted), 1.0)
        return error, {**params, "residual": tf.sqrt(squared)}

    def step(
        self, params: Params, state: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        size = self.spec.observation_size
        obs, action = state[..., :size], tf.cast(action, state.dtype)
        features, hidden = self.network.remember(
            params, self.network.inputs(params, obs, action, xp), state[..., size:], xp
        )
        mean, std = self._outcome(params, obs, features)
        drawn = mean + std * self.network.before(params, noise, xp)
        low, high = per_row(params["low"]), per_row(params["high"])
        # What no step has changed, such as a goal, may have a new value in a new episode.
        is_constant = (per_row(params["delta_scale"]) == 0) & (per_row(params["delta_mean"]) == 0)
        outcome = xp.where(is_constant, drawn, xp.clip(drawn, low, high))
        next_obs = advanced(self.spec, obs, action, outcome[..., : self.plain_size], xp)
        given = {name: self._rule(name)(obs, action, next_obs) for name in self.rules(params)}
        reward = given["reward"] if "reward" in given else outcome[..., self.plain_size]
        terminated = given.get("terminated")
        if terminated is None:
            ending = self.network.ending(next_obs, action, xp)
            terminated = self._termination.ends(params, ending, xp)
            reward = self._termination.with_terminal_reward(params, reward, ending, terminated, xp)
        is_near = tf.abs(drawn - outcome) <= self.settings.divergence_margin * (high - low)
        reward = xp.where(tf.reduce_all(is_near, axis=-1), reward, np.nan)
        return tf.concat([next_obs, hidden], -1), reward, terminated

    def soft_step(
        self, params: Params, state: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """Corrects what `step` gives, so that a subclass need change only that."""
        next_state, reward, ends = super().soft_step(params, state, action, noise)
        if not learns_termination(params):
            return next_state, reward, ends
        next_obs = next_state[..., : self.spec.observation_size]
        ending = self.network.ending(next_obs, tf.cast(action, state.dtype), xp)
        probability = self._termination.probability(params, ending)
        unpaid = probability - ends
        reward = self._termination.with_terminal_reward(params, reward, ending, unpaid, xp)
        return next_state, reward, probability

    def step_error(self, params: Params) -> Array:
        return (params["residual"] * params["delta_scale"])[: self.plain_size]

    def noise_of(self, params: Params, obs: Array, action: Array, next_obs: Array) -> Array:
        """The noise with which `step` gives this very transition. Compiled."""
        size = self.plain_size
        mean, std = self._outcome(params, obs, self.network.inputs(params, obs, action, xp))
        return tf.math.divide_no_nan(next_obs[..., :size] - mean[..., :size], std[..., :size])

    def _init(self, given: Collection[str], rng: np.random.Generator) -> Params:
        """New parameters, which learn the rules that are not `given`."""
        outcomes = self.plain_size + ("reward" not in given)
        shape = {"residual": np.zeros(outcomes, np.float32)}
        shape |= {} if "terminated" in given else {"end_weight": np.zeros(1, np.float32)}
        members = [self._first_weights(shape, rng) | shape for _ in range(self.members)]
        params = {name: np.stack([member[name] for member in members]) for name in members[0]}
        obs = np.zeros((1, self.spec.observation_size))
        placeholder: Transitions = {"observations": obs, "next_observations": obs}
        placeholder |= {"actions": np.zeros((1, self.spec.action_size))}
        placeholder |= dict.fromkeys(("rewards", "terminated"), np.zeros(1))
        return self.with_statistics(params, placeholder)

    def _endings(self, data: Transitions, xp: Any) -> Array:
        return self.network.ending(data["next_observations"], data["actions"], xp)

    def _termination_statistics(self, params: Params, data: Transitions) -> Params:
        """Without a terminal reward, the action would only add errors for a policy to exploit."""
        statistics = self._termination.statistics(self._endings(data, np), data["terminated"])
        if has_terminal_reward(params):
            statistics |= terminal_reward_statistics(data["rewards"], data["terminated"])
        if not np.any(statistics.get("bonus_levels", 0)):
            statistics["end_scale"][self.spec.observation_size :] = IGNORED_SCALE
        return statistics

    def _ignore_impulses(self, statistics: Params, params: Params, data: Transitions) -> None:
        """They are no input, and are imagined not to change. An entry that was found stays so."""
        spec, size = self.spec, self.plain_size
        found = are_ignorable(data["observations"][:, :size], data["next_observations"][:, :size])
        found |= params["ignored"][0, :size] > 0 if "ignored" in params else False
        ignored = np.zeros(spec.observation_size, bool)
        ignored[: size * (1 + spec.history)] = np.tile(found, 1 + spec.history)
        statistics["ignored"] = ignored
        for name in statistics.keys() & {"input_scale", "end_scale"}:
            statistics[name][np.flatnonzero(ignored)] = IGNORED_SCALE
        for name in ("delta_mean", "delta_scale"):
            statistics[name][np.flatnonzero(found)] = 0

    def _counted_outputs(self, params: Params) -> Array:
        """1 for those that are fitted. Under the log, a constant would weigh most of all."""
        if self.settings.loss == "log" or self.settings.ignore_impulses:
            return tf.sign(params["delta_scale"])
        return tf.ones_like(params["delta_scale"])

    def _output_weights(self, params: Params) -> Array:
        """Each output's share of the loss."""
        counted = self._counted_outputs(params)
        weights = tf.math.divide_no_nan(counted, tf.reduce_sum(counted))
        if not self.network.learns_reward(params):
            return weights
        reward = tf.maximum(weights[-1:], self.settings.reward_share * counted[-1:])
        others = weights[:-1] * tf.math.divide_no_nan(1 - reward, 1 - weights[-1:])
        return tf.concat([others, reward], 0)

    def _first_weights(self, params: Params, rng: np.random.Generator) -> Params:
        weights = self.network.module(params).init(rng)
        if not learns_termination(params):
            return weights
        with_bonus = self.settings.terminal_reward and self.network.learns_reward(params)
        return weights | self._termination.first_weights(rng, with_bonus)

    def _rule(self, name: str) -> Rule:
        if name not in self._rules:
            raise UserError(
                f"the model was trained with a {name}(obs, action, next_obs, xp), and has none now"
            )
        return self._rules[name]

    def _remember_window(self, params: Params, inputs: Array, data: Transitions) -> Array:
        """What the MLP takes for each step of the data."""
        return inputs

    def _outcome(self, params: Params, obs: Array, features: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of what follows, in its own units."""
        mean, std = self.network.outcome(params, obs, features, xp)
        return mean, self.settings.noise * std

    def _loss_inputs(
        self, params: Params, data: Transitions, valid: Array
    ) -> tuple[LossBatch, ModelOutputs]:
        """What an `extra_loss` takes."""

        def predicted(obs: Array, actions: Array) -> Array:
            features = self._remember_window(
                params, self.network.inputs(params, obs, actions, xp), data
            )
            mean = self._outcome(params, obs, features)[0][..., : self.plain_size]
            return advanced(self.spec, obs, actions, mean, xp)

        def at(obs: Array, actions: Array) -> Array:
            if self.network.hidden_size:
                raise UserError(
                    "a recurrent or context model makes no prediction from one step alone"
                )
            return predicted(obs, actions)

        names = "observations", "actions", "rewards", "next_observations"
        own = as_rows(predicted(data["observations"], data["actions"]), valid)
        batch = LossBatch.of(valid, **{name: data[name] for name in names})
        return batch, ModelOutputs(own, self.trainable(params), at)

    def _errors(self, params: Params, data: Transitions) -> tuple[Array, Array | None]:
        inputs = self.network.inputs(params, data["observations"], data["actions"], xp)
        mean, log_std = self.network.predict(
            params, self._remember_window(params, inputs, data), xp
        )
        change = self.network.after(params, data, xp) - self.network.before(
            params, data["observations"], xp
        )
        change = tf.math.divide_no_nan(change - params["delta_mean"], params["delta_scale"])
        return mean - change, log_std


def _mean_over_rows(losses: Array, data: Transitions) -> Array:
    return masked_mean(losses, data["scored"]) if "scored" in data else tf.reduce_mean(losses, 0)
