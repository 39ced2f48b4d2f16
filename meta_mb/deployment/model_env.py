"""A learned model behind Gymnasium's interface."""

import warnings
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from meta_mb.core import UserError
from meta_mb.core.arrays import take
from meta_mb.core.settings.step_limits import has_time_limit
from meta_mb.evaluation.stored_model import given_rules, knows_no_reward, stored_rule
from meta_mb.networks.ensemble import TerminationNetwork, learns_termination

if TYPE_CHECKING:
    from meta_mb.deployment.learned_model import LearnedModel


class ModelEnv(gym.Env[np.ndarray, Any]):
    """Observations are flat, and stay near the data's range, as in training.

    With `noise`, an episode follows one member and its noise. Without, the members' mean.
    `reset(options={"observation": x})` begins at x.
    """

    def __init__(self, model: "LearnedModel", noise: bool) -> None:
        spec, size = model.spec, model.spec.plain.observation_size
        self._model, self._has_noise, self._size = model, noise, size
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        low, counts = (
            spec.action_low.astype(int) if spec.discrete else None,
            spec.action_high - spec.action_low + 1,
        )
        if low is None:
            self.action_space = gym.spaces.Box(spec.action_low, spec.action_high)
        elif spec.action_size == 1:
            self.action_space = gym.spaces.Discrete(int(counts[0]), start=low[0])
        else:
            self.action_space = gym.spaces.MultiDiscrete(counts.astype(int), start=low)
        known = model.snapshot, model.rules, None, "load_model"
        self._rules = {x: stored_rule(x, *known) for x in given_rules(spec, model.params)}
        self._rules |= model.rules
        if "reward" not in self._rules and knows_no_reward(model.snapshot, model.params):
            cure = "pass reward= to load_model"
            warnings.warn(f"this model's data had no rewards, so all are 0; {cure}", stacklevel=4)
        self._termination = TerminationNetwork(model.network.ending_size, model.settings)
        self.observation_names = model.observation_names

    @classmethod
    def of(cls, model: "LearnedModel", noise: bool) -> gym.Env[Any, Any]:
        """With the run's time limit."""
        env = cls(model, noise)
        return (
            gym.wrappers.TimeLimit(env, model.spec.horizon) if has_time_limit(model.spec) else env
        )

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        model, start = self._model, (options or {}).get("observation")
        self._state = model.begin(self._drawn_start() if start is None else start)
        self._hidden = model.first_hidden(1)
        self._member = int(self.np_random.integers(len(self._hidden)))
        return self._state[: self._size].copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        model, spec, obs = self._model, self._model.spec, self._state[: self._size]
        action = np.clip(np.ravel(action).astype(float), spec.action_low, spec.action_high)
        chosen = model.prior.chosen(obs[None], action[None]) if model.prior else action[None]
        means, stds, self._hidden = model.outcomes(self._state[None, None], chosen, self._hidden)
        member, outcome = take(model.members, self._member), means[:, 0].mean(axis=0)
        if self._has_noise:
            outcome = self.np_random.normal(means[self._member, 0], stds[self._member, 0])
        outcome = np.where(
            member["delta_scale"] > 0, np.clip(outcome, member["low"], member["high"]), outcome
        )
        next_obs = outcome[: self._size]
        self._state = model.advance(self._state, action, next_obs)
        given = {
            k: rule(obs[None], action[None], next_obs[None], np)[0]
            for k, rule in self._rules.items()
        }
        if learns_termination(member):  # a rule that was passed in its place earns no bonus
            ending = model.network.ending(self._state[None], chosen, np)
            ends = self._termination.ends(member, ending)
            [reward] = self._termination.with_terminal_reward(member, outcome[-1:], ending, ends)
            given = {"reward": reward, "terminated": ends[0]} | given
        reward = given.get("reward", outcome[-1])
        return next_obs.copy(), float(reward), bool(given["terminated"]), False, {}

    def _drawn_start(self) -> np.ndarray:
        """The first observation of an episode, of a segment or of a log."""
        if not (data := self._model.data):
            raise UserError('this snapshot holds no data; give reset(options={"observation": ...})')
        obs, next_obs = data["observations"], data["next_observations"]
        begins = np.flatnonzero(np.append(True, (next_obs[:-1] != obs[1:]).any(axis=1)))
        return obs[self.np_random.choice(begins)]
