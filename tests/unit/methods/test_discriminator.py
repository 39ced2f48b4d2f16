"""GAIL's discriminator."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb.methods.gail.config import DiscriminatorSettings
from meta_mb.methods.gail.discriminator import Discriminator
from support import make_spec


def linear_discriminator(**settings):
    """f(s, a) = 2s − a + 0.5."""
    settings = DiscriminatorSettings(hidden_sizes=(), **settings)
    weights = {"w0": np.float32([[2], [-1]]), "b0": np.float32([0.5])}
    return Discriminator(make_spec(1, 1), settings), weights


def test_the_loss_and_the_penalty_are_those_worked_out_by_hand():
    discriminator, weights = linear_discriminator(penalty_weight=3)
    own, expert = tf.constant([[0.0, 1.5], [9, 9]]), tf.constant([[1.0, 0.5], [9, 9]])
    data = own, expert, tf.constant([[0.3], [0.3]]), tf.constant([True, False])
    loss, values = discriminator.objective(data, weights)
    plain = np.log(1 + np.exp(-1)) + np.log(1 + np.exp(-2))  # the logits are −1 and 2
    assert float(loss) == pytest.approx(plain + 3 * (2**2 + 1**2))
    assert float(values["DiscriminatorAccuracy"]) == 1


@pytest.mark.parametrize("kind", ["positive", "logit", "negative"])
def test_the_rewards_are_the_stated_functions_of_the_experts_chance(kind):
    discriminator, weights = linear_discriminator(reward=kind)
    d = 1 / (1 + np.exp(-2.0))
    wanted = {"positive": -np.log(1 - d), "logit": np.log(d / (1 - d)), "negative": np.log(d)}
    assert discriminator.rewards(weights, np.float32([[1, 0.5]])) == pytest.approx(wanted[kind])
