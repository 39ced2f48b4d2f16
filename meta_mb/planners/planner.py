"""Model-predictive control (MPC) as a policy."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params, Tree, UserError
from meta_mb.core.arrays import Array, leading_size
from meta_mb.core.contents import PLANNER, PolicyDescription
from meta_mb.core.imports import import_object
from meta_mb.core.seeds import draw_keys
from meta_mb.core.settings import PlannerSettings, RefiningSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.dynamics import DynamicsModel
from meta_mb.dynamics.context import ContextEnsemble
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.model import is_sound
from meta_mb.dynamics.rules import compiled_rule
from meta_mb.dynamics.stock import STOCK_MODELS
from meta_mb.ops import compile_each, graph, jit
from meta_mb.ops.random import normal_noise
from meta_mb.planners.constraints import excess
from meta_mb.planners.search import Belief, Search, build_search
from meta_mb.policies.context import ContextPolicy
from meta_mb.policies.policy import Acted, SteppingPolicy

_DIVERGED_COST = 1000  # times the largest return, so that it outweighs them in any units


class Planner(SteppingPolicy):
    """Searches for the actions with the highest imagined return, and takes the first.

    Its parameters are the model's. Its recurrent state is the rest of the plan, and the members'
    hidden states. It draws its randomness from the observation and that state, so equal inputs give
    equal actions. Each action is one compiled call.

    Args:
        constraints: Functions, or their `module:name`. A plan that breaks one in any particle ranks
            below all that do not. Its rollouts then have no noise, as a margin stands for that.
        cost: Minimised in place of the model's reward, over the whole horizon, whatever terminates.
    """

    stochastic, plans = False, True

    def __init__(
        self,
        spec: EnvSpec,
        model: DynamicsModel,
        settings: PlannerSettings,
        search: Search | None = None,
        *,
        constraints: Sequence[str | TransitionFunction] = (),
        cost: TransitionFunction | None = None,
    ) -> None:
        if not spec.bounded().all():
            raise UserError("a planner needs finite bounds on the actions; give the space some")
        super().__init__(spec)
        self.model, self.settings = model, settings
        self.search = search or build_search(spec, settings)
        self._names = [x for x in constraints if isinstance(x, str)]
        self.constraints = [import_object(x) if isinstance(x, str) else x for x in constraints]
        self._limits = [compiled_rule("constraint", x, spec) for x in self.constraints]
        self._cost = cost and compiled_rule("cost", cost, spec)
        self._keeps_best, self._around = bool(self._limits or cost), jit(self.search.around)
        self._propose, self._refine = jit(self.search.propose), jit(self._refined)
        self._conclude = jit(self._first_action)
        self._returns = compile_each(self._particle_returns)
        self._plan = graph(self._plan_one)

    def description(self) -> PolicyDescription | None:
        model = self.model
        has_stock_search = type(self.search) is type(build_search(self.spec, self.settings))
        if not (has_stock_search and type(self) is Planner and type(model) in STOCK_MODELS):
            return None
        if self._cost or len(self._names) < len(self.constraints):
            return None
        assert isinstance(model, DynamicsEnsemble)
        sections = {
            "planner": self.settings.to_json(),
            "model": model.settings.to_json(),
            "refines": isinstance(self.settings, RefiningSettings),
        } | ({"constraints": self._names} if self._names else {})
        return PolicyDescription(PLANNER, sections, model.networks.given("model", "encoder"))

    def init(self, rng: np.random.Generator) -> Params:
        return self.model.init(rng)

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        plan = self.settings.horizon * self.spec.action_size
        hidden = self.model.members * self.model.memory_size
        return np.zeros((*obs.shape[:-1], plan + hidden), np.float32)

    def step_rows(
        self, params: Params, obs: np.ndarray, state: np.ndarray, noise: np.ndarray
    ) -> Acted:
        """The extras hold the fraction of each plan's rollouts that `diverged` and, under
        constraints, whether it is `infeasible`: breaks one in a particle, even with no margin.

        A model that has met no data is not searched: the action is the middle of the range.
        """
        if not self.model.is_fitted(params):
            idle = np.asarray(self._in_own_units(np.zeros((len(obs), self.spec.action_size))))
            extras = {"diverged": np.zeros(len(obs), np.float32)}
            return idle.astype(int if self.spec.discrete else np.float32), extras, state
        members = tf.nest.map_structure(tf.constant, self.model.elites(params))
        plans = (
            self._plan(members, *row, self._keys(*row)) for row in zip(obs, state, strict=True)
        )
        actions, diverged, infeasible, states = map(np.stack, zip(*plans, strict=True))
        actions = actions.astype(int) if self.spec.discrete else actions
        extras = {"diverged": diverged} | ({"infeasible": infeasible} if self._limits else {})
        return actions, extras, states

    def violations(self, steps: Mapping[str, np.ndarray]) -> np.ndarray:
        """Which real transitions break a constraint."""
        size = self.spec.plain.observation_size
        inputs = (
            steps["observations"][:, :size],
            steps["actions"],
            steps["next_observations"][:, :size],
        )
        return np.any([np.asarray(g(*inputs, np)) > 0 for g in self.constraints], axis=0)

    def _keys(self, obs: np.ndarray, state: np.ndarray) -> np.ndarray:
        """For each round: one for the candidates, and one for each particle."""
        rng = np.random.default_rng(zlib.crc32(obs.tobytes() + state.tobytes()))
        keys = draw_keys(rng, self.search.rounds * (1 + self.settings.particles))
        return keys.reshape(self.search.rounds, 1 + self.settings.particles, -1)

    def _plan_one(self, params: Params, obs: Array, state: Array, keys: Array) -> Any:
        horizon, size, count = self.settings.horizon, self.spec.action_size, leading_size(params)
        plan, hidden = tf.split(state, [horizon * size, -1])
        hidden = tf.reshape(hidden, [self.model.members, self.model.memory_size])[:count]
        starts = tf.concat([tf.tile(obs[None], [count, 1]), hidden], -1)
        belief = self.search.begin(plan := tf.reshape(plan, [horizon, size]))
        diverged, particles = [], self.settings.particles
        for turn, each in enumerate(tf.unstack(keys)):
            candidates = self._propose(belief, each[0])
            members = (turn * particles + tf.range(particles)) % count
            if self._keeps_best:
                candidates = self._around(plan, belief, candidates)
            returns, failed, broken = self._returns(
                {"member": members, "key": each[1:]}, params, starts, candidates
            )
            diverged.append(tf.reduce_mean(failed))
            belief, best = self._refine(belief, candidates, returns, failed, broken[:, 0])
            # A mean of feasible plans need not be feasible, so one that was judged is taken.
            plan = tf.gather(candidates, best, axis=1) if self._keeps_best else belief.plan
        is_infeasible = tf.reduce_any(tf.gather(broken[:, 1] + failed, best, axis=1) > 0)
        action, kept = self._conclude(params, starts, plan)
        kept = tf.pad(kept, [[0, state.shape[0] - kept.shape[0]]])
        return action, tf.reduce_mean(diverged), is_infeasible, kept

    def _refined(
        self, belief: Belief, candidates: Array, returns: Array, failed: Array, broken: Array
    ) -> tuple[Belief, Array]:
        """The next belief, and the index of the best candidate."""
        largest = tf.reduce_max(tf.abs(returns))
        unit = tf.where(largest > 0, largest, 1.0)
        scores = tf.reduce_mean(returns - failed * _DIVERGED_COST * unit, axis=0)
        if self._limits:  # those that break a constraint rank by how far, whatever they earn
            worst = tf.reduce_max(broken, axis=0)
            lower = -unit * (2 + worst / tf.maximum(tf.reduce_max(worst), 1e-30))
            scores = tf.where((worst > 0) & (tf.reduce_max(failed, axis=0) == 0), lower, scores)
        return self.search.refine(belief, candidates, scores), tf.argmax(scores)

    def _particle_returns(
        self, particle: Tree, params: Params, starts: Array, candidates: Array
    ) -> tuple[Array, ...]:
        """Each candidate's return, 1 where it diverged, and its `excess` over the constraints.

        All candidates meet the same member and the same noise, as common random numbers.
        """
        member = {name: tf.gather(x, particle["member"]) for name, x in params.items()}
        horizon, samples = candidates.shape[:2]
        noise = normal_noise([horizon, 1, self.spec.observation_size], particle["key"])
        actions, size = self._in_own_units(candidates), self.spec.observation_size
        if self._limits:
            noise, error = 0 * noise, self.settings.safety_margin * self.model.step_error(member)

        def step(
            time: Array, state: Array, alive: Array, returns: Array, failed: Array, broken: Array
        ) -> Any:
            next_state, reward, terminated = self.model.step(
                member, state, actions[time], noise[time]
            )
            sound = is_sound(next_state, reward)
            transition = state[:, :size], actions[time], next_state[:, :size]
            if self._cost:
                reward, terminated = -self._cost(*transition), tf.zeros_like(terminated)
                sound &= tf.math.is_finite(reward)
            if self._limits:
                broken += tf.where(
                    alive & sound, excess(self._limits, *transition, error, time), 0.0
                )
            returns += tf.where(alive & sound, reward, 0.0)
            failed = tf.where(alive & ~sound, 1.0, failed)
            alive &= sound & ~terminated
            return (
                time + 1,
                tf.where(alive[:, None], next_state, state),
                alive,
                returns,
                failed,
                broken,
            )

        start = tf.tile(tf.gather(starts, particle["member"])[None], [samples, 1])
        first = 0, start, tf.ones([samples], tf.bool), *tf.unstack(tf.zeros([2, samples]))
        steps = 1 if self.spec.horizon == 1 else horizon  # no data says what a second step does
        return tuple(
            tf.while_loop(lambda time, *_: time < steps, step, (*first, tf.zeros([2, samples])))[
                -3:
            ]
        )

    def _first_action(self, params: Params, starts: Array, plan: Array) -> tuple[Array, Array]:
        """The action, and what to keep for the next step."""
        last = plan[-1:] if self._keeps_best else tf.zeros_like(plan[:1])
        action, kept = self._in_own_units(plan[0]), [plan[1:], last]
        if size := self.model.memory_size:
            actions = tf.tile(action[None, None], [starts.shape[0], 1, 1])
            no_noise = tf.zeros([self.spec.observation_size])
            kept.append(self.model.step(params, starts[:, None], actions, no_noise)[0][..., -size:])
        return action, tf.concat([tf.reshape(x, [-1]) for x in kept], 0)

    def _in_own_units(self, actions: Array) -> Array:
        if self.spec.discrete:
            return actions + self.spec.action_low
        center, radius = self.spec.action_frame()
        actions = center + radius * actions
        return tf.clip_by_value(actions, self.spec.action_low, self.spec.action_high)


def with_context(planner: Planner) -> SteppingPolicy:
    """The planner, behind its model's context encoder if that has one."""
    model = planner.model
    return ContextPolicy(planner, model.encoder) if isinstance(model, ContextEnsemble) else planner
