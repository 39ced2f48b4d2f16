"""MOPO (Yu et al. 2020): MBPO on stored data, with a penalty where the model is unsure."""

from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.sac import SAC
from meta_mb.core import Metrics, Params, Trajectories, UserError
from meta_mb.core.history import advanced
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.methods.mbpo import MOPO_METHOD
from meta_mb.methods.mbpo.config import MOPOSettings
from meta_mb.methods.mbpo.trainer import BranchStage
from meta_mb.networks.ensemble import EnsembleNetwork
from meta_mb.networks.network import Networks
from meta_mb.policies.critics import Critics, TwinCritics
from meta_mb.samplers.model_sampler import ModelSampler
from meta_mb.trainers.offline import OfflineTrainer
from meta_mb.workers import StageFactory


class LayerNormSAC(SAC):
    """Layer norm bounds the critics' values for actions that the data lacks."""

    def build_critics(self, networks: Networks) -> Critics:
        return TwinCritics(self.actor, self.settings.hidden_sizes, networks, norm="layer")


def outcomes(
    network: EnsembleNetwork, members: Params, obs: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's mean and standard deviation, as `[member, row, outcome]`."""
    mean, std = network.outcome(members, obs[None], network.inputs(members, obs, actions, np), np)
    return mean, np.broadcast_to(std, mean.shape)


def largest_std(members: Params, std: np.ndarray) -> np.ndarray:
    """MOPO's uncertainty: the greatest norm among the members, in standardised changes."""
    scale = members["delta_scale"][:, None]
    return np.linalg.norm(std / np.where(scale > 0, scale, 1), axis=-1).max(axis=0)


def bellman_inconsistency(
    algo: SAC, params: Params, next_obs: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """MOBILE's (Sun et al. 2023): how far the values of the members' next observations differ.

    `next_obs` is `[member, row, size]`, and all members meet the same noise of the policy.
    """
    members, rows, size = next_obs.shape
    noise = np.tile(algo.policy.noise((rows,), rng), (members, 1))
    obs = next_obs.reshape(-1, size)
    actions = algo.policy.spec.encode(algo.policy.act(params, obs, noise)[0])
    return algo.critics(params, obs, actions).min(axis=0).reshape(members, rows).std(axis=0)


class PenalizedBranchStage(BranchStage):
    def __init__(self, sampler: ModelSampler, algo: SAC, settings: MOPOSettings) -> None:
        super().__init__(sampler, algo, settings)
        self._sac, self._penalty, self._penalties = algo, settings.penalty, list[float]()

    def _update(self) -> Metrics:
        self._penalties = []
        return super()._update() | {"Penalty": float(np.mean(self._penalties))}

    def _as_learned(self, batch: Trajectories, rng: np.random.Generator) -> Trajectories:
        model, spec = self._sampler.model, self._spec
        assert isinstance(model, DynamicsEnsemble)
        members, obs, actions = (
            model.elites(self._model),
            batch.observations[0, :, 0],
            batch.actions[0, :, 0],
        )
        mean, std = outcomes(model.network, members, obs, actions)
        if self._penalty.kind == "mopo":
            spread = largest_std(members, mean.std(axis=0, keepdims=True))
            uncertainty = largest_std(members, std) + self._penalty.disagreement * spread
        else:
            drawn = mean + std * rng.standard_normal(mean.shape[1:], np.float32)
            next_obs = np.stack(
                [advanced(spec, obs, actions, x[:, : model.plain_size]) for x in drawn]
            )
            uncertainty = bellman_inconsistency(self._sac, self.train_state.params, next_obs, rng)
        penalty = self._penalty.weight * self.train_state.reward_scale * uncertainty
        self._penalties.append(float(penalty.mean()))
        rewards = batch.rewards
        if self._penalty.cap_rewards and model.network.learns_reward(members):
            rewards = np.minimum(rewards, self._replay["rewards"].max())
        return batch._replace(rewards=rewards - penalty[None, :, None])


class MOPOTrainer(OfflineTrainer):
    method, learns_in_model = MOPO_METHOD, True
    settings: MOPOSettings
    algo: SAC

    def build_algo(self) -> Algo:
        if not isinstance(self.model, DynamicsEnsemble):
            raise UserError("mopo's penalty needs a DynamicsEnsemble")
        return LayerNormSAC(self.policy, self.settings.algo, self.networks)

    def learning(self) -> StageFactory:
        sampler = ModelSampler(self.model, self.policy, 1, "per_step")
        return partial(PenalizedBranchStage, sampler, self.algo, self.settings)
