"""The parts that policy-gradient objectives share. Batches are one task's."""

from meta_mb.core import Params, Trajectories, UserError
from meta_mb.core.arrays import Array
from meta_mb.ops import distributions, xp
from meta_mb.ops.distributions import Distribution
from meta_mb.ops.extra_loss import PolicyOutputs, as_rows
from meta_mb.ops.gradients import Objective
from meta_mb.ops.masked import masked, masked_mean
from meta_mb.policies import Policy
from meta_mb.policies.heads import restricted
from meta_mb.policies.unrolled import network_input, unroll


def action_distribution(policy: Policy, params: Params, batch: Trajectories) -> Distribution:
    """The policy's distribution at each step. A recurrent one goes through each row in order."""
    return allowed(policy.distribution(params, unroll(policy, params, batch)[0], xp), batch)


def allowed(distribution: Distribution, batch: Trajectories) -> Distribution:
    """The distribution under the action masks that the batch was drawn with, if it had any."""
    forbidden = getattr(batch, "extras", {}).get("forbidden")
    return distribution if forbidden is None else restricted(distribution, forbidden, xp)


def log_likelihoods(distribution: Distribution, batch: Trajectories) -> Array:
    """The log-probabilities log π(aₜ|sₜ) of the batch's samples."""
    return distributions.log_likelihood(distribution, masked(batch.extras["sample"], batch.valid))


def advantages(batch: Trajectories) -> Array:
    """The batch's advantages, with zeros for padding."""
    return masked(batch.extras["advantages"], batch.valid)


def log_ratios(distribution: Distribution, batch: Trajectories) -> Array:
    """The log probability ratios log(π/π_old), where π_old drew the batch. Zeros for padding."""
    old = _old_distribution(distribution, batch)
    return masked(log_likelihoods(distribution, batch) - log_likelihoods(old, batch), batch.valid)


def mean_kl(distribution: Distribution, batch: Trajectories) -> Array:
    """The mean of KL(π_old ‖ π)."""
    old = _old_distribution(distribution, batch)
    return masked_mean(distributions.kl_divergence(old, distribution), batch.valid)


def own_loss(policy: Policy, params: Params, features: Array, batch: Trajectories) -> Objective:
    """The mean of `policy.own_loss`, an auxiliary loss beside whatever trains the policy."""
    errors = policy.own_loss(network_input(batch.observations, batch.valid, params), features, xp)
    if errors is None:
        return 0.0, {}
    return (loss := masked_mean(errors, batch.valid)), {"PredictorLoss": loss}


def policy_outputs(policy: Policy, params: Params, features: Array, valid: Array) -> PolicyOutputs:
    """For a user's loss, given what `policy.remember` made of the observations."""

    def at(obs: Array) -> Distribution:
        if policy.recurrent:
            raise UserError("a recurrent policy has no distribution for observations alone")
        return policy.distribution(params, obs, xp)

    return PolicyOutputs(
        policy.distribution(params, as_rows(features, valid), xp), policy.trainable(params), at
    )


def _old_distribution(like: Distribution, batch: Trajectories) -> Distribution:
    return {name: masked(batch.extras[name], batch.valid) for name in like}
