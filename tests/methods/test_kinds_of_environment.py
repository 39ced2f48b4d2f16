"""Every method takes each ordinary kind of environment as it is, or names the methods that can."""

import numpy as np
import pytest

import meta_mb
from meta_mb.core import METHODS, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.registry import check_suits
from meta_mb.environments.trials import Trials
from meta_mb.stages.channels import POLICY
from meta_mb.workers.inline import InlineExecutor
from support import trial
from toy_kinds import KINDS


def check_against_a_plain_loop(batch, make, spec):
    """Take the actions of the batch's first episode again, in a new environment."""
    env, rewards = make(), []
    observations, actions = batch.observations[0, 0], batch.actions[0, 0]
    starts = [env.reset(options={"level": x})[0] for x in (-1.2, 1.2)]
    level = [-1.2, 1.2][np.argmin([abs(np.ravel(x)[0] - observations[0, 0]) for x in starts])]
    obs, _ = env.reset(options={"level": level})
    for seen, action in zip(observations, actions, strict=True):
        assert seen[0] == pytest.approx(np.ravel(obs)[0])
        obs, reward, _, truncated, _ = env.step(spec.unflatten(action))
        rewards.append(reward)
        if truncated:
            break
    assert truncated
    assert np.argmax(batch.truncated[0, 0]) == len(rewards) - 1
    np.testing.assert_allclose(batch.rewards[0, 0, : len(rewards)], rewards, 1e-5, 1e-6)


@pytest.mark.parametrize("name", [x for x in METHODS if not METHODS[x].settings().levels()])
def test_a_methods_episodes_are_those_of_a_plain_loop(name, rng):
    """Its stages are built, and its policy acts with a history. No update is compiled."""
    method, taken = METHODS[name], 0
    changes = {k: x for k, x in trial(name)[0].items() if k != "env"}
    for kind, make in KINDS.items():
        with meta_mb.Environment(make) as env:
            if env.spec.action_kind not in method.actions:
                with pytest.raises(UserError, match="ppo"):
                    check_suits(name, env.spec)
                continue
            trainer_class = method.trainer_class()
            history = int(kind == "Delayed" and not trainer_class.wrapper)
            trainer = trainer_class(env, method.settings().merged(changes | {"history": history}))
            params = InlineExecutor(trainer.stages()).latest(POLICY)
            if "search" in changes and kind not in ("Delayed", "Interlocked"):
                continue  # a tree search is compiled for each
            sampler = meta_mb.Sampler(Trials(env, 1) if trainer.wrapper else env, trainer.policy)
            batch = sampler.sample(repeat(params, 1), 1, 1, rng)
            check_against_a_plain_loop(batch, make, env.spec)
            taken += 1
    assert taken


@pytest.mark.parametrize(
    "kind",
    ["EndsItself", "DeclaredAsBytes", "Pascals", "TwoDials", "ReversiblePump", "Interlocked"],
)
def test_a_kind_is_learned(kind):
    """By the method that compiles nothing. `test_delays.py` has the delay."""
    quick = {"evaluation": {"episodes": 0}, "final_episodes": 0, "quiet": True}
    search = {"directions": 4, "episodes": 2, "step_size": 0.1, "noise": 0.3}
    run = meta_mb.train("es", KINDS[kind], total_steps=6000, algo=search, **quick)
    result = meta_mb.evaluate(run, 10, env=KINDS[kind])
    assert result["mean_return"] > -6
    assert result["success_rate"] == 1
