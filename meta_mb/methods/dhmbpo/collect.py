"""The real steps of DHMBPO."""

import math

import numpy as np

from meta_mb.environments.environment import Environment
from meta_mb.environments.history_length import LEAST_STEPS
from meta_mb.methods.dhmbpo.averaging import ACTOR
from meta_mb.methods.dhmbpo.config import DHMBPORunSettings
from meta_mb.methods.dhmbpo.model_check import POLICY_SAMPLE
from meta_mb.networks.context import CONTEXT
from meta_mb.policies import Policy
from meta_mb.samplers.colored_noise import Color
from meta_mb.stages.channels import POLICY
from meta_mb.stages.collect import Collected, SegmentCollectStage
from meta_mb.workers import Inbox


class ActorCollectStage(SegmentCollectStage):
    """Acts with the newest weights. The warm-up begins as the white noise that finds a history."""

    inputs = (ACTOR,)

    def __init__(
        self, env: Environment, policy: Policy, settings: DHMBPORunSettings, number: int = 0
    ) -> None:
        super().__init__(env, policy, settings, number, sends=(POLICY_SAMPLE, CONTEXT))
        self._noise_exponent = settings.replay.noise_exponent
        self._early_episode_steps = settings.replay.early_episode_steps

    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        if least := self._early_episode_steps:
            self._stream.episode_steps = max(least, self._steps * self._workers // 10)
        return super().collect({POLICY: inbox[ACTOR]}, turn, rng)

    def warm_up_color(self) -> Color:
        white_steps = math.ceil((LEAST_STEPS / self._workers - self._steps) / self._stream.lanes)
        return Color(self._noise_exponent, max(0, white_steps))
