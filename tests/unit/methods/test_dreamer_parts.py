"""Dreamer's loss, inputs and actor."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

import meta_mb
from meta_mb.methods.dreamer.algo import Dreamer, balanced_kl
from meta_mb.methods.dreamer.config import DreamerAlgoSettings, DreamerSettings
from meta_mb.methods.dreamer.policy import DreamerPolicy
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.stages.collect import SequenceCollectStage
from support import make_spec


@pytest.mark.parametrize(("free_nats", "share"), [(0, 1), (1, 0)])
def test_kl_balancing_moves_each_side_by_its_weight_beyond_the_free_nats(free_nats, share):
    posterior, prior = tf.constant([[0.8], [0.2]]), tf.constant([[0.5], [0.5]])
    with tf.GradientTape() as tape:
        tape.watch([posterior, prior])
        loss, kl = balanced_kl(posterior, prior, DreamerAlgoSettings(free_nats=free_nats))
    assert float(kl) == pytest.approx(0.8 * np.log(1.6) + 0.2 * np.log(0.4))
    slopes = np.ravel(tape.gradient(loss, [posterior, prior]))
    wanted = [*0.1 * (1 + np.log([1.6, 0.4])), -0.5 * 1.6, -0.5 * 0.4]
    np.testing.assert_allclose(slopes, share * np.array(wanted), atol=1e-6)


def test_dreamer_says_when_it_takes_an_image_for_a_vector():
    def flat():
        return gym.wrappers.FlattenObservation(gym.make("MetaMB/PixelPoint-v0"))

    with meta_mb.Environment(flat) as env, pytest.warns(UserWarning, match="12288 of the obs"):
        meta_mb.DreamerTrainer(env)


def test_an_actor_holds_its_actions_and_takes_weights_at_the_interval(rng):
    changes = {"policy": {"action_repeat": 3}, "replay": {"refresh_every": 10}}
    settings = DreamerSettings().merged(changes | {"sampling": {"segment": 12}})
    with meta_mb.Environment("Pendulum-v1") as env:
        policy = DreamerPolicy(env.spec, settings.policy)
        stage, params, means = SequenceCollectStage(env, policy, settings), policy.init(rng), []
        for updates, push in (0, 9), (9, -9), (10, -9):
            newest = params | {"updates": np.array([updates]), "actor_b2": np.float32([push, -9])}
            report = stage.step({POLICY: newest})
            actions = report.messages[EPISODES]["actions"].reshape(4, 4, 3)
            assert (actions == actions[..., :1]).all()
            assert report.real_steps == 4 * 12
            means.append(actions.mean())
    assert means == pytest.approx([2, 2, -2], abs=0.2)


@pytest.mark.parametrize(("kind", "wanted"), [("stored", 3), ("empty", 0)])
def test_a_sequence_begins_from_its_first_entrys_memory_or_from_none(kind, wanted, rng):
    policy = DreamerPolicy(make_spec(1, 1))
    batch = {"observations": np.ones((1, 1, 2, 1)), "memory": np.float32([[[[3], [4]]]])}
    algo = Dreamer(policy, DreamerAlgoSettings(first_memory=kind))
    assert algo.prepared(policy.init(rng), batch)["memory"].tolist() == [[[wanted]]]
