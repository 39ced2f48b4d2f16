"""Fitting the dynamics ensemble."""

import warnings

import numpy as np

from meta_mb.core import Trajectories, Tree, UserError
from meta_mb.core.arrays import inherited, numbered, unnumbered
from meta_mb.core.rules import disagreement
from meta_mb.core.seeds import stream
from meta_mb.core.settings import EnsembleRunSettings
from meta_mb.dynamics import DynamicsModel
from meta_mb.dynamics.context import ContextEnsemble, ContextLearner
from meta_mb.dynamics.impulses import ignored_note
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.model import Transitions, transitions_of
from meta_mb.environments.portable import FoundRule
from meta_mb.stages.channels import EPISODES, MODEL
from meta_mb.stages.model_warm_up import ModelWarmUp
from meta_mb.workers import Channel, Inbox, Report, Stage
from meta_mb.workers.stage import Demand, InitialState


class FitStage(Stage):
    """A step trains one epoch, unless every member has stopped.

    New episodes start a new fit. While the stage runs freely they wait for the end of the current
    one, so that its learning rate gets to fall; the first fit waits for a whole round.
    `ModelWarmUp` may hold data or a model back further.
    """

    inputs: tuple[Channel, ...] = (EPISODES,)
    outputs: tuple[Channel, ...] = (MODEL,)

    def __init__(self, model: DynamicsModel, settings: EnsembleRunSettings) -> None:
        kind = ContextLearner if isinstance(model, ContextEnsemble) else EnsembleLearner
        self._learner = kind(model, settings.model, stream(settings.seed, "model"))
        self._settings, self._epochs = settings, 0
        self._waiting: list[Tree] = []
        self._warm_up = ModelWarmUp()

    def initialize(self, initial: InitialState) -> None:
        if initial.model:
            model, rng = self._learner.model, stream(self._settings.seed, "inherit")
            for name in model.rules(self._learner.params).keys() - model.rules(initial.model):
                self._learner.give_up_rule(name, rng)
            params = self._learner.params
            self._learner.params = inherited(params, initial.model, params, "model")
            self._warm_up.wanted = 0

    def step(self, inbox: Inbox) -> Report:
        rng, learner = stream(self._settings.seed, "fit", self._epochs), self._learner
        self._waiting += inbox[EPISODES]
        before = learner.params
        if self._waiting and self._takes_data():
            self._take_data(rng)
        if not learner.active.any():
            return Report(demand="idle", news=self._warm_up.take_news())
        metrics = learner.epoch(rng)
        self._epochs += 1
        metrics["ModelSteps"] = learner.buffer.added
        inputs = sum(learner.buffer[name].shape[-1] for name in ("observations", "actions"))
        may_act = self._warm_up.may_act(
            metrics["ModelHoldoutError"], learner.buffer.added, inputs, not learner.active.any()
        )
        messages = dict.fromkeys(self.outputs if may_act else (), learner.params)
        news = self._warm_up.take_news(), ignored_note(before, learner.params)
        return Report(messages, metrics, demand=self._demand(), news=". ".join(filter(None, news)))

    def state(self) -> Tree:
        counts = {"epochs": self._epochs, "wanted_steps": self._warm_up.wanted}
        return counts | {"learner": self._learner.state(), "buffer": numbered(self._waiting)}

    def restore(self, state: Tree) -> None:
        self._epochs, self._waiting = int(state["epochs"]), unnumbered(state["buffer"])
        self._learner.restore(state["learner"])
        self._warm_up.wanted = int(state["wanted_steps"])

    def _rounds_waiting(self) -> float:
        batches = list(map(Trajectories.from_tree, self._waiting))
        steps = sum(int(batch.valid.sum()) for batch in batches)
        return self._settings.rounds_in(sum(x.episode_count() for x in batches), steps)

    def _demand(self) -> Demand:
        if self._settings.workers.least_learning and self._rounds_waiting() > 1:
            return "behind"
        return "pending" if self._waiting else "ready"

    def _takes_data(self) -> bool:
        batches = list(map(Trajectories.from_tree, self._waiting))
        if not self._warm_up.is_enough(self._learner.buffer.added, batches):
            return False
        if not self._settings.is_async:
            return True
        if len(self._learner.buffer) or self._settings.data:
            return not self._learner.active.any()
        return self._rounds_waiting() >= 1

    def _take_data(self, rng: np.random.Generator) -> None:
        batches = list(map(Trajectories.from_tree, self._waiting))
        # Given data says nothing of step(): it may have been gathered under another reward.
        for batch in batches[bool(self._settings.data) and not self._learner.buffer.added :]:
            self._check_rules(batch, rng)
        parts = list(map(transitions_of, batches))
        if self._settings.data and not self._learner.buffer.added:
            parts[0] = _with_known_outcomes(parts[0])
        data = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        # However little has arrived, about a round's steps count as the newest.
        self._learner.add(
            data, rng, round(len(data["actions"]) / min(1, self._rounds_waiting() or 1))
        )
        self._waiting = []

    def _check_rules(self, batch: Trajectories, rng: np.random.Generator) -> None:
        """Imagination is worthless if its rewards or terminations are not the environment's."""
        learner, real = self._learner, {"reward": batch.rewards, "terminated": batch.terminated}
        for name, rule in learner.model.rules(learner.params).items():
            obs, actions, next_obs = batch.transitions().values()
            own = np.s_[:, : learner.model.plain_size]
            if miss := disagreement(
                rule, [obs[own], actions, next_obs[own]], real[name][batch.valid]
            ):
                cause = f"{name}() disagrees with the environment's step(): {miss}"
                if not isinstance(rule, FoundRule):
                    raise UserError(
                        f"the given function {cause}. Mend it, or leave it out to have it learned. "
                        "To train on another reward, put that into step() with a wrapper"
                    )
                warnings.warn(f"the function {cause}. The model learns it instead", stacklevel=1)
                learner.give_up_rule(name, rng)


def _with_known_outcomes(data: Transitions) -> Transitions:
    """Some data sets lack terminal observations, and repeat the one before in their place.

    Such a step would teach that nothing changes. So the step before it stands for the termination.
    """
    is_still = (data["observations"] == data["next_observations"]).all(axis=1)
    if data["terminated"].all() or is_still[~data["terminated"]].mean() > 0.5:  # it is usual here
        return data
    unknown = is_still & data["terminated"]
    terminated = data["terminated"] | np.roll(unknown & ~data["begins"], -1)
    return {name: x[~unknown] for name, x in (data | {"terminated": terminated}).items()}
