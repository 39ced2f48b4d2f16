"""Collecting real episodes with the adapted policies. A data worker needs no TensorFlow for it."""

import numpy as np

from meta_mb.core import Trajectories
from meta_mb.core.arrays import leading_size, repeat
from meta_mb.methods.mbmpo.config import MetaCollectSettings
from meta_mb.stages.channels import POLICY
from meta_mb.stages.collect import EpisodeCollectStage, Returns
from meta_mb.workers import Channel, Inbox

ADAPTED = Channel("adapted", "slot")
"""The last meta-step's policies: `before` its `steps` inner steps and, by task, `after` them."""


class MetaCollectStage(EpisodeCollectStage):
    """Splits each round's episodes between the adapted policies and the one they came from."""

    inputs = (POLICY, ADAPTED)
    _settings: MetaCollectSettings

    def _sample(
        self, inbox: Inbox, rounds: int, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Trajectories, Returns]:
        policies, episodes = inbox[ADAPTED], self._settings.episodes
        if policies is None:
            return super()._sample(inbox, rounds, places, rng)
        unadapted = round(self._settings.unadapted_share * episodes)
        count = int(np.sum(places < unadapted))
        before, after = repeat(policies["before"], count), policies["after"]
        tasks = leading_size(after)
        turns = (rounds * (episodes - unadapted) + places[count:] - unadapted) % tasks
        params = {name: np.concatenate([before[name], after[name][turns]]) for name in after}
        batch = self._sampler.sample(params, len(places), 1, rng)
        returns, is_adapted = batch.episode_returns(), np.arange(len(places))[:, None] >= count
        returns_before, returns_after = (
            returns[batch.complete() & x] for x in (~is_adapted, is_adapted)
        )
        return batch, {
            "AverageReturn": returns_after if unadapted < episodes else returns_before,
            "Step_0-AverageReturn": returns_before,
            f"Step_{policies['steps']}-AverageReturn": returns_after,
        }
