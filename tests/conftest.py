import functools
import os
import shutil
import signal
import tempfile

import filelock
import hypothesis
import numpy as np
import pytest

# Tests spend more time compiling than computing. These must be set before TensorFlow loads.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
)
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")  # or it would load two versions of Keras
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each new process would compile our source
_compiled = tempfile.TemporaryDirectory()  # new processes load what an equal one has compiled
os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={_compiled.name}")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
_state = tempfile.TemporaryDirectory()
os.environ["META_MB_TRUST_FILE"] = f"{_state.name}/trusted.jsonl"

import meta_mb  # noqa: E402
import toy_envs  # noqa: E402, F401
from support import TINY, apart, trial  # noqa: E402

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
def once(tmp_path_factory):
    """Gives a named run, which the first test to ask for it trains, in whichever worker."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared

    def run(name, train, method, **settings):
        out = shared / name / "run"
        with filelock.FileLock(shared / f"{name}.lock"):
            if not (out / "final.json").exists():
                shutil.rmtree(out, ignore_errors=True)
                train(method, out=out, quiet=True, **settings)
        return out

    return run


@pytest.fixture(scope="session")
def finished_run(once):
    """A short run that tests may read. One that changes it must copy it first."""
    settings = TINY | {"snapshots": {"mode": "gap", "gap": 2}}
    return once("finished", meta_mb.train, "metrpo", env="Slider-v0", total_steps=400, **settings)


@pytest.fixture(scope="session")
def trained(once):
    """Gives a method's run on its toy environment."""
    train = functools.partial(apart, meta_mb.train)
    return lambda method: once(method, train, method, snapshots={"mode": "all"}, **trial(method)[0])


@pytest.fixture
def drawn(monkeypatch):
    """Gives the lines that `plot` would draw, by the heading of their panel."""

    def draw(*arguments, **options):
        panels = []
        monkeypatch.setattr(
            "meta_mb.runs.comparison.draw_curves", lambda *given, **_: panels.extend(given[2])
        )
        meta_mb.plot(*arguments, **options)
        return {panel.heading: panel.lines for panel in panels}

    return draw
