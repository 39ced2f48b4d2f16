"""Fitting an ensemble, one epoch at a time."""

from typing import Any

import numpy as np

from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import Metrics, Params, RunError, Tree
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.model import DynamicsModel, Transitions
from meta_mb.ops import compile_each
from meta_mb.optimizers.adam import adam_init, decayed, gradient_step, repeat_steps

_HOLDOUT_ROWS = 2048  # a fixed count, so that a growing buffer never causes a recompilation
_LEAST_EPOCH_STEPS = 50
_BEFORE_TERMINAL = 3  # these steps look most like a termination, and so show where the border is
_RARE_SHARE = 0.1
_CALL_NUMBERS = 2**25  # most numbers in the minibatches of one compiled call


class EnsembleLearner:
    """Owns an ensemble's weights, its optimiser and its data.

    Each member holds out its own fraction of the rows, chosen when a row arrives and never changed.
    New data starts a fit: a run of epochs with a falling learning rate, which each member
    leaves when its hold-out error stops falling (early stopping). An epoch is a fixed number of
    minibatches, so that it takes the same time however large the buffer has grown.
    """

    _stale_epochs: np.ndarray
    _best_errors: np.ndarray

    def __init__(
        self, model: DynamicsModel, settings: ModelSettings, rng: np.random.Generator
    ) -> None:
        self.model, self.settings = model, settings
        self.params = model.init(rng)
        self.buffer = RingBuffer(settings.buffer_size)
        self._optimizer = adam_init(model.trainable(self.params), (model.members,))
        self._begin_fit(new_rows=0)
        self._train = compile_each(self._train_member)
        self._validate = compile_each(lambda item: (*model.validate(*item), model.logged(*item)))

    @property
    def active(self) -> np.ndarray:
        """Which members still train in this fit."""
        unfinished = len(self.buffer) > 0 and self._epochs < self.settings.max_epochs
        return unfinished & (self._stale_epochs < self.settings.patience)

    @property
    def epoch_steps(self) -> int:
        settings = self.settings
        if settings.epoch_passes is None:
            return settings.epoch_steps
        passes = round(settings.epoch_passes * len(self.buffer) / settings.batch_size)
        return min(settings.epoch_steps, max(_LEAST_EPOCH_STEPS, passes))

    def fit_again(self) -> None:
        """Start another fit on the same data."""
        self._begin_fit(self._new_rows)

    def add(self, data: Transitions, rng: np.random.Generator, recent: int | None = None) -> None:
        """Store new transitions, refresh the normalisers and start a fit.

        The fit favours the `recent` newest rows, by default these.
        """
        count = len(data["actions"])
        order = rng.permuted(np.tile(np.arange(count), (self.model.members, 1)), axis=1).T
        held_out = order + rng.random(self.model.members) < self.settings.holdout_share * count
        self.buffer.add({**self._columns(data), "held_out": held_out})
        self.params = self.model.with_statistics(self.params, self.buffer.rows(slice(None)))
        self._begin_fit(recent or count)

    def give_up_rule(self, name: str, rng: np.random.Generator) -> None:
        """Learn the `reward` or `terminated` from now on. New data must follow."""
        self.params = self.model.without_rule(self.params, name, rng)
        self._optimizer = adam_init(self.model.trainable(self.params), (self.model.members,))

    def epoch(self, rng: np.random.Generator) -> Metrics:
        """Train the active members for one epoch, then judge all on their held-out rows."""
        members = range(self.model.members)
        holdout, counts = zip(*(self._holdout(member) for member in members), strict=True)
        valid = np.arange(_HOLDOUT_ROWS) < np.array(counts)[:, None]
        params, optimizer = self._trained(np.stack([self._minibatches(m, rng) for m in members]))
        errors, params, logged = self._validate((params, self._rows(np.stack(holdout)), valid))
        errors = errors.numpy()
        if not np.isfinite(errors).all():
            raise RunError(
                "the dynamics model's error became NaN or infinite. Lower model.learning_rate, "
                "or look for huge values in the observations."
            )
        self.params, self._optimizer = to_numpy(params), to_numpy(optimizer)
        self._epochs += 1
        self._stale_epochs = np.where(errors < self._best_errors, 0, self._stale_epochs + 1)
        self._best_errors = np.minimum(errors, self._best_errors)
        metrics = {"ModelHoldoutError": float(errors.mean()), "ModelEpochs": self._epochs}
        return metrics | {name: float(np.mean(x)) for name, x in logged.items()}

    def state(self) -> Tree:
        return {
            "params": self.params,
            "optimizer": self._optimizer,
            "buffer": self.buffer.state(),
            "new_rows": self._new_rows,
            "epochs": self._epochs,
            "stale_epochs": self._stale_epochs,
            "best_errors": self._best_errors,
        }

    def restore(self, state: Tree) -> None:
        self.params, self._optimizer = state["params"], state["optimizer"]
        self.buffer.restore(state["buffer"])
        self._new_rows, self._epochs = int(state["new_rows"]), int(state["epochs"])
        self._stale_epochs, self._best_errors = state["stale_epochs"], state["best_errors"]

    def _columns(self, data: Transitions) -> Transitions:
        """What the buffer keeps of new data."""
        return {name: x.astype(np.float32) for name, x in data.items() if name != "truncated"}

    def _begin_fit(self, new_rows: int) -> None:
        self._new_rows, self._epochs = new_rows, 0
        self._stale_epochs = np.zeros(self.model.members, int)
        self._best_errors = np.full(self.model.members, np.inf)

    def _trained(self, index: np.ndarray) -> tuple[Params, Tree]:
        """The parameters and optimiser after the minibatches at `[member, step, row]` indices.

        Wide rows go in several calls of equal size, as a whole epoch's would take gigabytes.
        """
        total, rates, trained = index.shape[1], self._rates(), (self.params, self._optimizer)
        numbers = sum(x.size for x in self._rows(index[:, :1]).values())
        calls = min(total, -(-total * numbers // _CALL_NUMBERS))
        for part in np.array_split(np.arange(total), calls):
            padded = np.resize(part, -(-total // calls))
            steps = np.where(self.active, len(part), 0).astype(np.int32)
            trained = self._train((*trained, steps, self._rows(index[:, padded])), rates[padded])
        return trained

    def _rows(self, index: np.ndarray) -> Transitions:
        """The data at `[member, ...]` indices, as the model takes it."""
        window = self.model.window
        if window > 1:
            index = (index[..., None] + np.arange(1 - window, 1)) % len(self.buffer)
        rows = self.buffer.rows(index)
        held_out = rows.pop("held_out")
        if window > 1:
            rows["begins"][index == self.buffer.newest(len(self.buffer))[0]] = 1
            # A window's first half is burn-in for the hidden state, unless the episode began in it.
            is_warm = (np.cumsum(rows["begins"], -1) > 0) | (np.arange(window) >= window // 2)
            rows["scored"] = is_warm & ~np.stack([x[..., m] for m, x in enumerate(held_out)])
        return rows

    def _among_newest(self, count: int, member: int, held_out: bool) -> np.ndarray:
        rows = self.buffer.newest(count)
        return rows[self.buffer["held_out"][rows, member] == held_out]

    def _minibatches(self, member: int, rng: np.random.Generator) -> np.ndarray:
        """Indices of the member's training rows, `[step, row]`."""
        settings = self.settings
        rows = self._among_newest(len(self.buffer), member, held_out=False)
        if not len(rows):  # a few rows that came one by one may all be held out
            rows = self.buffer.newest(len(self.buffer))
        batches = rng.choice(rows, (self.epoch_steps, settings.batch_size))
        recent = self._among_newest(self._new_rows, member, held_out=False)
        width = round(settings.recent_share * settings.batch_size)
        if len(recent):
            batches[:, :width] = rng.choice(recent, (self.epoch_steps, width))
        if len(rare := rows[self._rare_rewards()[rows]]):
            lacking = round(max(0, _RARE_SHARE - len(rare) / len(rows)) * settings.batch_size)
            places = batches[:, width : width + lacking]  # the termination classifier has the last
            places[:] = rng.choice(rare, places.shape)
        if not settings.terminal_rows:
            return batches
        ends = np.flatnonzero(self.buffer["terminated"])
        near = (ends[:, None] - np.arange(1 + _BEFORE_TERMINAL)).ravel() % len(self.buffer)
        shape = self.epoch_steps, settings.terminal_rows
        return np.concatenate([batches, rng.choice(near if len(near) else rows, shape)], axis=1)

    def _rare_rewards(self) -> np.ndarray:
        """Which stored rows are oversampled: where nearly all rewards are equal, the others.

        A likelihood discounts what it fits badly, so the model would learn that there are none.
        """
        if not self.settings.reward_share:
            return np.zeros(len(self.buffer), bool)
        rewards = self.buffer["rewards"]
        differs = rewards != np.median(rewards)
        return differs & (differs.mean() < _RARE_SHARE)

    def _holdout(self, member: int) -> tuple[np.ndarray, int]:
        """Indices of the member's newest held-out rows, padded, and how many are not padding."""
        rows = self._among_newest(len(self.buffer), member, held_out=True)[-_HOLDOUT_ROWS:]
        return np.pad(rows, (0, _HOLDOUT_ROWS - len(rows))), len(rows)

    def _rates(self) -> np.ndarray:
        """This epoch's part of a linear schedule from the first to the final learning rate."""
        settings = self.settings
        steps = self._epochs * self.epoch_steps + np.arange(self.epoch_steps)
        progress = steps / (settings.max_epochs * self.epoch_steps)
        rates = np.interp(progress, [0, 1], [settings.learning_rate, settings.final_learning_rate])
        return rates.astype(np.float32)

    def _train_member(self, item: tuple[Any, ...], rates: Array) -> tuple[Params, Tree]:
        params, first_optimizer, steps, minibatches = item

        def step(index: Array, weights: Params, optimizer: Tree) -> tuple[Any, ...]:
            minibatch = {name: rows[index] for name, rows in minibatches.items()}

            def objective() -> tuple[Array, None]:
                return self.model.loss({**params, **weights}, minibatch), None

            moved, optimizer, _ = gradient_step(objective, weights, optimizer, rates[index])
            return decayed(moved, weights, rates[index], self.settings.weight_decay), optimizer

        weights, optimizer = repeat_steps(
            step, steps, self.model.trainable(params), first_optimizer
        )
        return {**params, **weights}, optimizer
