"""DHMBPO on a family of tasks: the model, the actor and the critics take a code of the task."""

from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers.contexts import earlier_rows, episode_columns
from meta_mb.core import Metrics, Trajectories, Tree, UserError
from meta_mb.core.seeds import stream
from meta_mb.dynamics.context import ContextEnsemble
from meta_mb.dynamics.model import transitions_of
from meta_mb.methods.dhmbpo import META_DHMBPO_METHOD
from meta_mb.methods.dhmbpo.algo import DHMBPO
from meta_mb.methods.dhmbpo.config import MetaDHMBPOSettings
from meta_mb.methods.dhmbpo.trainer import DHMBPOTrainer, DoubleHorizonStage
from meta_mb.networks.context import side_by_side
from meta_mb.policies import Policy
from meta_mb.policies.context import ContextPolicy
from meta_mb.samplers.model_sampler import ModelSampler
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.workers import StageFactory


class ContextStage(DoubleHorizonStage):
    """Gives each start state a code, and publishes the model's encoder with the actor.

    Some states get the code of another stored step, so that every state teaches every task.
    """

    def __init__(
        self, policy: ContextPolicy, sampler: ModelSampler, algo: Algo, settings: MetaDHMBPOSettings
    ) -> None:
        super().__init__(sampler, algo, settings)
        self._encoder, self._model_settings = policy.encoder, settings.model
        self._swapped = settings.distribution.swapped_codes
        first = policy.first_encoder(stream(settings.seed, "encoder"))
        self.train_state.params |= first
        self._encoder_names = list(first)
        self._acting_names += self._encoder_names

    def _transitions(self, batch: Trajectories) -> Tree:
        steps = transitions_of(batch)
        return super()._transitions(batch) | {
            "next_observations": np.float32(steps["next_observations"]),
            "past": self._encoder.transitions_in(steps),
            **episode_columns(self._replay, steps),
        }

    def _update(self) -> Metrics:
        encoder = {name: self._model[name] for name in self._encoder_names}
        self.train_state.params = self.train_state.params | encoder
        return super()._update()

    def _starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        replay, settings = self._replay, self._model_settings
        rows, others = rng.integers(len(replay), size=(2, count))
        sources = np.where(rng.random(count) < self._swapped, others, rows)
        past, steps = earlier_rows(
            replay, sources, settings.context_draws, settings.context_span, rng
        )
        codes = self._encoder.sampled_code(
            self._model, replay["past"][past], self._encoder.steps_remembered(steps)
        )
        return np.concatenate([replay["observations"][rows], side_by_side(codes)], axis=1)


class MetaDHMBPOTrainer(DHMBPOTrainer):
    method = META_DHMBPO_METHOD
    settings: MetaDHMBPOSettings
    policy: ContextPolicy

    def build_policy(self) -> Policy:
        if not isinstance(self.model, ContextEnsemble):
            raise UserError("meta-dhmbpo needs model.context_size above 0; without, use dhmbpo")
        return ContextPolicy.gaussian(self.model.encoder, self.settings.policy, self.networks)

    def build_algo(self) -> Algo:
        return DHMBPO(self.policy.inner, self.model, self.settings.algo, self.networks)

    def learning(self) -> StageFactory:
        return partial(ContextStage, self.policy, self._sampler, self.algo, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol("context")
