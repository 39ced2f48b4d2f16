"""Methods that learn from real steps alone."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from meta_mb.algos import ARS, ES, PPO, SAC, TRPO, VPG, Algo, RandomSearch
from meta_mb.core.settings import RunSettings
from meta_mb.environments import Environment
from meta_mb.policies import Policy
from meta_mb.samplers import SampleProcessor
from meta_mb.stages import ActStage, PolicyGradientStage, ReplayStage, SearchStage
from meta_mb.trainers.actor_critic import build_processor, value_head, with_critic
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import StageFactory


class _OneAlgoTrainer(Trainer):
    """A subclass names its `algo_class`, which takes the policy and the section `algo`."""

    algo_class: ClassVar[Any]
    settings: Any

    def __init__(
        self,
        env: Environment,
        settings: RunSettings | None = None,
        *,
        policy: Policy | None = None,
        algo: Algo | None = None,
    ) -> None:
        super().__init__(env, settings, policy, algo=algo)
        self.algo = algo or self.build_algo()

    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""
        return self.algo_class(self.policy, self.settings.algo)


class VPGTrainer(Trainer):
    """The plain policy gradient. The other on-policy methods change only the algorithm."""

    method = "vpg"
    algo_class: ClassVar[type[VPG]] = VPG
    settings: Any

    def __init__(
        self,
        env: Environment,
        settings: RunSettings | None = None,
        *,
        policy: Policy | None = None,
        processor: SampleProcessor | None = None,
        algo: Algo | None = None,
    ) -> None:
        super().__init__(env, settings, policy, algo=algo, processor=processor)
        self.processor = processor or build_processor(self.policy, self.settings)
        self.algo = with_critic(algo or self.build_algo(), self.processor)

    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""
        return self.algo_class(self.policy, self.settings.algo, value_head(self.processor))

    def stages(self) -> Mapping[str, StageFactory]:
        return {
            "learn": partial(
                PolicyGradientStage, self.env, self.processor, self.algo, self.settings
            )
        }

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["learn"] * self.settings.sampling.rounds


class A2CTrainer(VPGTrainer):
    """It differs in its settings: short segments, n-step returns and RMSProp."""

    method = "a2c"


class TRPOTrainer(VPGTrainer):
    method = "trpo"

    def build_algo(self) -> Algo:
        return TRPO(self.policy, self.settings.algo)


class PPOTrainer(VPGTrainer):
    method, algo_class = "ppo", PPO


class ReplayTrainer(_OneAlgoTrainer):
    """Acts and learns from replay in turn."""

    source = "collect"
    act_stage: ClassVar[type[ActStage]] = ActStage
    learn_stage: ClassVar[Any] = ReplayStage

    def stages(self) -> Mapping[str, StageFactory]:
        return {
            **self.each_source(partial(self.act_stage, self.env, self.policy, self.settings)),
            "learn": partial(self.learn_stage, self.algo, self.settings),
        }

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["collect", "learn"] * self.settings.sampling.rounds


class SACTrainer(ReplayTrainer):
    method, algo_class = "sac", SAC


class ARSTrainer(_OneAlgoTrainer):
    """Random search over the policy's weights."""

    method = "ars"
    algo_class: ClassVar[Any] = ARS
    algo: RandomSearch

    def stages(self) -> Mapping[str, StageFactory]:
        return {"learn": partial(SearchStage, self.env, self.algo, self.settings)}

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["learn"]


class ESTrainer(ARSTrainer):
    method, algo_class = "es", ES
