"""Episodes imagined inside a dynamics ensemble."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, RunError, Trajectories, Tree, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.seeds import draw_keys
from meta_mb.dynamics import DynamicsModel
from meta_mb.ops import compile_each, xp
from meta_mb.ops.random import normal_noise, uniform_integers
from meta_mb.policies import Policy

ModelStep = Callable[[Array, Array, Array, Array], tuple[Array, Array, Array]]


class ModelSampler:
    """Rolls a policy out in a model. All tasks, rows and steps are one compiled call.

    Args:
        members: `per_task` ties each task to one member, as MB-MPO does. `per_step` gives each
            step of each rollout a random member, as ME-TRPO does.
    """

    def __init__(
        self,
        model: DynamicsModel,
        policy: Policy,
        horizon: int,
        members: Literal["per_task", "per_step"] = "per_task",
    ) -> None:
        if policy.recurrent:
            raise UserError(
                "imagined rollouts need a policy without memory; set policy.cell to none"
            )
        self.model, self.policy, self.horizon, self.members = model, policy, horizon, members
        self._rollout = compile_each(self._rollout_task)

    def sample(
        self,
        policy_params: Params,
        model_params: Params,
        starts: np.ndarray,
        rng: np.random.Generator,
        first_member: int = 0,
    ) -> Trajectories:
        """Imagine an episode from each of `starts`, which is `[task, row, size]`.

        `policy_params` has a leading task axis. Tied tasks take the members in turn, beginning
        with `first_member`.
        """
        tasks = len(starts)
        items = {
            "policy": policy_params,
            "starts": np.asarray(starts, np.float32),
            "noise_key": draw_keys(rng, tasks),
            "member_key": draw_keys(rng, tasks),
            "member": (first_member + np.arange(tasks, dtype=np.int32)) % self.model.members,
        }
        batch, finite = self._rollout(items, model_params)
        if not np.all(finite):
            raise RunError(
                "an imagined rollout held NaN or infinity. Either the dynamics model has "
                "diverged, or the reward function is undefined just outside the real data."
            )
        return batch

    def _rollout_task(self, item: Tree, model_params: Params) -> tuple[Trajectories, Array]:
        rows, obs_size = item["starts"].shape
        action_size = self.policy.spec.action_size
        noise = normal_noise([self.horizon, rows, obs_size + action_size], item["noise_key"])
        if self.members == "per_task":
            member = {name: tf.gather(x, item["member"]) for name, x in model_params.items()}
            model_step = self._one_member(member)
        else:
            model_step = self._random_members(model_params, rows, item["member_key"])

        def step(time: Array, obs: Array, valid: Array) -> Trajectories:
            model_noise, action_noise = tf.split(noise[time], [obs_size, action_size], axis=-1)
            action, extras = self.policy.act(item["policy"], obs, action_noise, xp)
            next_obs, reward, terminated = model_step(time, obs, action, model_noise)
            return Trajectories(
                obs,
                action,
                tf.where(valid, reward, 0.0),
                tf.where(valid[:, None], next_obs, obs),
                terminated & valid,
                valid & (time == self.horizon - 1),
                valid,
                extras,
            )

        def following(last: Trajectories, time: Array) -> Trajectories:
            return step(time, last.next_observations, last.valid & ~last.terminated)

        # The scan needs a step before the first. Only its shapes and these fields matter.
        everyone = tf.ones([rows], tf.bool)
        before = step(tf.constant(0), item["starts"], everyone)
        before = before._replace(next_observations=item["starts"], terminated=~everyone)
        steps = tf.scan(following, tf.range(self.horizon), before)
        batch = tf.nest.map_structure(lambda x: tf.experimental.numpy.swapaxes(x, 0, 1), steps)
        checksum = tf.reduce_sum(steps.rewards) + tf.reduce_sum(steps.next_observations)
        return batch, tf.math.is_finite(checksum)

    def _one_member(self, params: Params) -> ModelStep:
        return lambda time, obs, action, noise: self.model.step(params, obs, action, noise)

    def _random_members(self, params: Params, rows: int, key: Array) -> ModelStep:
        """Deal the rows out evenly, so that each member's work is one matrix product.

        The rows lie in a `[member, column]` grid, and at each step each column turns by a random
        amount. So a rollout meets every member with equal chance.
        """
        members = self.model.members
        columns = -(-rows // members)
        turns = uniform_integers([self.horizon, columns], members, key)
        grid_row, grid_column = tf.range(members)[:, None], tf.range(columns)

        def model_step(time: Array, *inputs: Array) -> Any:
            dealt = (grid_row + turns[time]) % members * columns + grid_column
            back = tf.reshape((grid_row - turns[time]) % members * columns + grid_column, [-1])
            dealt = tf.minimum(dealt, rows - 1)  # spare places repeat the last row
            outputs = self.model.step(params, *(tf.gather(x, dealt) for x in inputs))
            return [tf.gather(tf.reshape(x, [-1, *x.shape[2:]]), back[:rows]) for x in outputs]

        return model_step
