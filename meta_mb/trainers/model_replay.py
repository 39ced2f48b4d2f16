"""Methods that learn from replay with the help of a model."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial
from typing import ClassVar

from meta_mb.algos import SAC, SVG, Algo
from meta_mb.core.settings import ModelReplaySettings
from meta_mb.dynamics import DynamicsModel
from meta_mb.environments import Environment
from meta_mb.policies import Policy
from meta_mb.samplers import ModelSampler
from meta_mb.stages import ActStage, BranchStage, TracedActStage, ValueGradientStage
from meta_mb.trainers.ensemble import EnsembleTrainer
from meta_mb.workers import StageFactory


class ModelReplayTrainer(EnsembleTrainer):
    """Acts, fits the model and learns in turn."""

    act_stage: ClassVar[type[ActStage]] = ActStage

    def __init__(
        self,
        env: Environment,
        settings: ModelReplaySettings | None = None,
        *,
        policy: Policy | None = None,
        model: DynamicsModel | None = None,
        algo: Algo | None = None,
    ) -> None:
        super().__init__(env, settings, policy, model, algo=algo)
        self.algo = algo or self.build_algo()

    @abstractmethod
    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""

    @abstractmethod
    def learning(self) -> StageFactory:
        """The stage that makes the updates."""

    def stages(self) -> Mapping[str, StageFactory]:
        act = partial(self.act_stage, self.env, self.policy, self.settings)
        return self.each_source(act) | {"fit": self.fitting(), "learn": self.learning()}

    def schedule(self, iteration: int) -> Iterable[str]:
        fits = ["fit"] * self.settings.model.max_epochs
        return ["collect", *fits, "learn"] * self.settings.sampling.rounds


class MBPOTrainer(ModelReplayTrainer):
    """MBPO (Janner et al. 2019): SAC on short rollouts that branch from real states."""

    method = "mbpo"

    def build_algo(self) -> Algo:
        return SAC(self.policy, self.settings.algo)

    def learning(self) -> StageFactory:
        sampler = ModelSampler(self.model, self.policy, 1, "per_step")
        return partial(BranchStage, sampler, self.algo, self.settings)


class SVGTrainer(ModelReplayTrainer):
    """SVG(1) with experience replay (Heess et al. 2015)."""

    method, act_stage = "svg", TracedActStage

    def build_algo(self) -> Algo:
        return SVG(self.policy, self.model, self.settings.algo)

    def learning(self) -> StageFactory:
        return partial(ValueGradientStage, self.algo, self.settings)
