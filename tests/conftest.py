import hypothesis
import numpy as np
import pytest

import meta_mb  # before TensorFlow, so that it loads quietly
import toy_envs  # noqa: F401
from support import TINY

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
