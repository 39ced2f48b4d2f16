"""The update of EfficientZero V2 (Wang et al. 2024)."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.algos.sequences import SequenceAlgo
from meta_mb.buffers.blocks import Columns
from meta_mb.core import Params, Tree, UserError
from meta_mb.core.arrays import Array
from meta_mb.methods.efficientzero.config import EfficientZeroAlgoSettings
from meta_mb.methods.efficientzero.policy import EfficientZeroPolicy
from meta_mb.networks.noisy import is_std, perturbed
from meta_mb.ops import distributions, masked_mean, xp
from meta_mb.ops.random import normal_noise
from meta_mb.optimizers.adam import adam_init, decayed, gradient_step

_REANALYSED = ("target", "search_value", "searched")


def value_targets(
    rewards: Array, values: Array, acts: Array, settings: EfficientZeroAlgoSettings, xp: Any = np
) -> Array:
    """Vₜ + Σ (γλ)ᵏ·δₜ₊ₖ over k < n, for all but the last n entries. At λ = 1, n-step returns.

    A terminal entry's value must be 0. The sum ends at the first entry that does not act.
    """
    errors = rewards[..., :-1] + settings.discount * values[..., 1:] - values[..., :-1]
    errors = errors * xp.astype(acts[..., :-1], errors.dtype)
    count, decay = values.shape[-1] - settings.n_steps, settings.discount * settings.gae_lambda
    later = (decay**k * errors[..., k : k + count] for k in range(settings.n_steps))
    return sum(later, values[..., :count])


class EfficientZero(SequenceAlgo):
    """Unrolls the model along real actions, and fits rewards, values, policies and states.

    Past a termination the model learns an absorbing state without reward, whatever is done.
    """

    policy: EfficientZeroPolicy
    settings: EfficientZeroAlgoSettings

    def __init__(
        self, policy: EfficientZeroPolicy, settings: EfficientZeroAlgoSettings | None = None
    ) -> None:
        settings = settings or EfficientZeroAlgoSettings(discount=policy.discount)
        super().__init__(policy, settings)
        if settings.discount != policy.discount:
            raise UserError("the policy must search with the discount that the algo learns with")
        self.length = settings.unroll + settings.n_steps
        self._unrolled = np.s_[:, :, : settings.unroll + 1]  # later entries only serve the targets

    def init(self, params: Params) -> Tree:
        weights = self.trainable(params)
        return {"adam": adam_init(weights), "targets": weights}

    def first_errors(self, params: Params, entries: Columns) -> np.ndarray | None:
        if not entries["searched"].any():
            return None
        rewards = self.scaled_rewards(params, entries["rewards"])
        columns = rewards, entries["search_value"] * ~entries["ends"], entries["ahead"] > 0
        rewards, values, acts = (np.pad(x, (0, self.settings.n_steps)) for x in columns)
        return np.abs(value_targets(rewards, values, acts, self.settings) - entries["value"])

    def update(self, params: Params, state: Tree, batch: Tree, rng: np.random.Generator) -> Update:
        frames = self.policy.stacked(batch["memory"][..., 0, :], batch["observations"])
        notes = self._reanalysed(params, batch, frames, rng)
        update = super().update(params, state, batch | notes | {"frames": frames}, rng)
        counts = (x["updates"][0] // self.settings.target_every for x in (params, update.params))
        if len(set(counts)) > 1:
            update.state["targets"] = self.trainable(update.params)
        searched = notes["searched"][self._unrolled][batch["ahead"][self._unrolled] > 0]
        ages = params["updates"] + 1 - searched
        return update._replace(notes=notes, metrics=update.metrics | {"TargetAge": ages.mean()})

    def prepared(self, params: Params, batch: Tree) -> Tree:
        after, unrolled = self.settings.search_values_after, self._unrolled
        is_old = batch["age"][..., None] >= self.settings.recent_steps
        is_searched = ((batch["searched"] > 0) & (batch["ahead"] > 0))[unrolled]
        is_late = after is not None and params["updates"][0] >= after
        return {
            "frames": batch["frames"],
            "target": batch["target"][unrolled],
            "search_value": batch["search_value"][unrolled],
            "is_searched": is_searched,
            "trusts_search": is_searched & is_old & is_late,
        }

    def update_once(self, params: Params, state: Tree, batch: Tree, rate: Array, key: Array) -> Any:
        targets = self.target_values(params | state["targets"], batch)
        keys = (key + n for n in itertools.count())

        def objective() -> tuple[Array, Any]:
            noisy = perturbed(
                params, self.policy.noisy_heads, lambda n: normal_noise([n], next(keys)), xp
            )
            return self.objective(noisy, batch, targets)

        weights, adam, (_, (logged, errors)) = gradient_step(
            objective,
            self.trainable(params),
            state["adam"],
            rate,
            self.settings,
        )
        matrices = {k: params[k] for k, x in weights.items() if x.ndim > 1 and not is_std(k)}
        weights = decayed(weights, matrices, rate, self.settings.weight_decay)
        return weights, state | {"adam": adam}, logged, errors, {}

    def target_values(self, target_network: Params, batch: Tree) -> Array:
        """n-step returns that bootstrap from the target network, or else the search's values."""
        policy, (size, length, _) = self.policy, batch["frames"].shape
        states = policy.represent(target_network, tf.reshape(batch["frames"], [size * length, -1]))
        values = policy.values.mean(policy.value.apply(target_network, states, xp), xp)
        values = tf.where(batch["ends"], 0.0, tf.reshape(values, [size, length]))
        returns = value_targets(batch["rewards"], values, batch["acts"], self.settings, xp)
        return tf.where(batch["trusts_search"], batch["search_value"], returns)

    def objective(self, params: Params, batch: Tree, targets: Array) -> tuple[Array, Any]:
        policy, settings, count = self.policy, self.settings, self.settings.unroll
        acts, ends = batch["acts"][:, : count + 1], batch["ends"][:, : count + 1]
        # After the end there are no actions, so another sequence's stand in.
        actions = tf.where(batch["acts"][..., None], batch["actions"], batch["actions"][::-1])
        states = [policy.represent(params, batch["frames"][:, 0])]
        for time in range(count):
            halved = 0.5 * (states[-1] + tf.stop_gradient(states[-1])) if time else states[-1]
            states.append(policy.advance(params, halved, actions[:, time]))
        every, later = tf.stack(states, 1), tf.stack(states[1:], 1)
        real = _by_row(policy.represent, params, batch["frames"][:, 1 : count + 1])
        values = _by_row(policy.value.apply, params, every, xp)
        prior = _by_row(policy.distribution, params, every)
        rewards = _by_row(policy.reward.apply, params, later, xp)
        reward_loss = policy.rewards.loss(rewards, batch["rewards"][:, :count], xp)
        value_loss = policy.values.loss(values, targets, xp)
        policy_loss = self._policy_loss(prior, batch["target"])
        # One minus the cosine similarity, as both have a mean square of 1.
        consistency = tf.reduce_mean(tf.square(later - tf.stop_gradient(real)), -1) / 2
        terms = {  # each with its weight and where it counts
            "RewardCrossEntropy": (reward_loss, 1, (acts | ends)[:, :-1]),
            "ValueCrossEntropy": (value_loss, settings.value_weight, acts | ends),
            "PolicyCrossEntropy": (policy_loss, 1, batch["is_searched"]),
            "ConsistencyLoss": (consistency, settings.consistency_weight, acts[:, :-1]),
            "Entropy": (distributions.entropy(prior), -settings.entropy_weight, acts),
        }
        loss = sum(
            weight * masked_mean(batch["weights"][:, None] * x, valid)
            for x, weight, valid in terms.values()
        )
        logged = {name: masked_mean(x, valid) for name, (x, _, valid) in terms.items()}
        return loss, (logged, tf.abs(policy.values.mean(values[:, 0], xp) - targets[:, 0]))

    def _policy_loss(self, prior: dict[str, Array], target: Array) -> Array:
        """The cross-entropy from the search's policy. A Gaussian's needs only two moments."""
        if self.policy.spec.discrete:
            return -distributions.log_likelihood(prior, target)
        mean, variance, best = tf.split(target, 3, -1)
        if self.settings.policy_target == "best":
            return -distributions.log_likelihood(prior, best)
        variance_term = tf.reduce_sum(variance * tf.exp(-2 * prior["log_std"]), -1) / 2
        return variance_term - distributions.log_likelihood(prior, mean)

    def _reanalysed(
        self, params: Params, batch: Tree, frames: np.ndarray, rng: np.random.Generator
    ) -> Columns:
        """Reanalysis: the batch's targets, with the stalest searched anew by MCTS."""
        _, firsts, copies = np.unique(batch["places"], return_index=True, return_inverse=True)
        notes = {
            name: batch[name].reshape(copies.size, *batch[name].shape[3:])[firsts]
            for name in _REANALYSED
        }
        needed = copies[self._unrolled][batch["ahead"][self._unrolled] > 0]
        used = rng.permutation(np.unique(needed))
        count = self.settings.reanalysed * len(frames)
        if len(stalest := used[np.argsort(notes["searched"][used], kind="stable")[:count]]):
            rows = frames.reshape(copies.size, -1)[firsts[stalest]]
            found = self.policy.reanalyse(params, rows, rng)
            for name, x in notes.items():
                x[stalest] = found[name]
        return {name: x[copies] for name, x in notes.items()}


def _by_row(function: Any, params: Params, x: Array, *more: Any) -> Any:
    """Apply a function of `[row, size]` arrays to `[sequence, entry, size]` ones."""
    results = function(params, tf.reshape(x, [-1, x.shape[-1]]), *more)
    return tf.nest.map_structure(lambda y: tf.reshape(y, [*x.shape[:-1], -1]), results)
