"""ReBRAC (Tarasov et al. 2023): offline RL that stays near the data's actions."""

from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.core import Trajectories, Tree
from meta_mb.methods.rebrac import REBRAC_METHOD
from meta_mb.methods.rebrac.algo import ReBRAC
from meta_mb.methods.rebrac.config import ReBRACRunSettings
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.trainers.offline import OfflineTrainer
from meta_mb.workers import StageFactory


class NextActionStage(ReplayStage):
    """Also stores the action that followed. After an episode's last step, that is its own."""

    def _transitions(self, batch: Trajectories) -> Tree:
        rows = super()._transitions(batch)
        is_last = np.roll(batch.begins()[batch.valid], -1)[:, None]
        following = np.where(is_last, rows["actions"], np.roll(rows["actions"], -1, axis=0))
        return rows | {"next_actions": following}


class ReBRACTrainer(OfflineTrainer):
    method = REBRAC_METHOD
    settings: ReBRACRunSettings

    def build_algo(self) -> Algo:
        return ReBRAC(self.policy, self.settings.algo, self.networks)

    def learning(self) -> StageFactory:
        return partial(NextActionStage, self.algo, self.settings)
