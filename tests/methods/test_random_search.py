"""Random search and evolution strategies."""

import meta_mb


def test_a_searched_recurrent_policy_learns_and_never_acts_at_random():
    policy = {"cell": "gru", "cell_size": 4}
    run = meta_mb.train(
        "es", "CartPole-v1", horizon=100, total_steps=40_000, policy=policy, quiet=True
    )
    assert meta_mb.evaluate(run, 10, stochastic=True)["mean_return"] > 90  # at random it is 22
