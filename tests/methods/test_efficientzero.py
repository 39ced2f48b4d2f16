"""Runs of EfficientZero that the contract does not cover."""

import pytest

import meta_mb
from meta_mb.runs import read_progress
from support import DOORS, TINY_ZERO


def test_asynchronous_actors_are_paced_and_search_finds_the_door_that_pays():
    changes = DOORS | {"env": "toy_envs:OneDoor-v0", "total_steps": 800}
    changes["policy"] = {"hidden_sizes": [16], "latent_size": 8}
    workers = {
        "executor": "processes",
        "workers": {"data_workers": 2},
        "evaluation": {"episodes": 0},
    }
    run = meta_mb.train("efficientzero", quiet=True, **TINY_ZERO | changes | workers)
    last = read_progress(run)[-1]
    assert last["ReplaySteps"] == last["n_timesteps"]
    assert last["PolicyUpdates"] == pytest.approx(0.4 * (last["n_timesteps"] - 100), abs=32)
    assert meta_mb.evaluate(run, 4)["mean_return"] == 3
