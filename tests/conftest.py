import functools
import os

import hypothesis
import numpy as np
import pytest

# Tests spend more time compiling than computing. This must be set before TensorFlow loads.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

import meta_mb
import toy_envs  # noqa: F401
from support import TINY, trial

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Every test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A short run that tests may read. One that changes it must copy it first."""
    out = tmp_path_factory.mktemp("finished") / "run"
    settings = TINY | {"snapshots": {"mode": "gap", "gap": 2}}
    return meta_mb.train("metrpo", "Slider-v0", out=out, quiet=True, total_steps=400, **settings)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives a method's run on its toy environment, training it on first use."""

    @functools.cache
    def train(method):
        out, settings = tmp_path_factory.mktemp(method) / "run", trial(method)[0]
        return meta_mb.train(method, out=out, quiet=True, snapshots={"mode": "all"}, **settings)

    return train
