"""Settings files as people save them, and the limits on what is asked for."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import UserError
from meta_mb.api.requests import Request
from meta_mb.core.imports import import_object
from meta_mb.core.registry import METHODS
from meta_mb.core.settings.memory import check_memory
from meta_mb.runs.config_files import read_settings

CLEAN = """\
total_steps: 100000
record: true
policy:
  hidden_sizes: [32, 16]
  cell: none
model:
  learning_rate: 0.001
env_kwargs:
  g: 0.001
  name: "007"
  fast: true
  count: 100000
"""


def asked(text, name="séance 1.yaml", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Request.of("mbmpo", None, None, name, {}).asked()


def test_the_clean_form():
    settings = asked(CLEAN)
    assert (settings.total_steps, settings.record) == (100_000, True)
    assert (settings.policy.hidden_sizes, settings.model.learning_rate) == ((32, 16), 0.001)
    assert settings.env_kwargs == {"g": 0.001, "name": "007", "fast": True, "count": 100_000}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\n\n"),
        ("0.001", "1e-3"),
        ("100000", "100_000"),
        ("steps: 100000", "steps: 1e5"),
        ("true", "Yes"),
        ('"007"', "007"),
        ("total_steps", "---\n# a title\ntotal-steps"),
        ("model:\n  learning_rate", "model.learning-rate"),
        ("record", "collect:\nrecord"),
        (" [32, 16]", "\n    - 32\n    - 16"),
    ],
)
def test_other_spellings_mean_the_same(old, new):
    assert asked(CLEAN.replace(old, new)).to_json() == asked(CLEAN).to_json()
    assert type(asked(CLEAN.replace(old, new)).env_kwargs["count"]) is int


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings_and_json_mean_the_same(encoding):
    as_json = json.dumps(yaml.safe_load(CLEAN))
    assert asked(CLEAN, encoding=encoding) == asked(as_json, "a.json", encoding) == asked(CLEAN)


ARGUMENTS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e9, 1e9)
    | st.text("ab: #-", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=6,
)


@given(ARGUMENTS)
def test_what_pyyaml_writes_comes_back(value):
    Path("a.yaml").write_text(yaml.safe_dump({"env_kwargs": {"x": value}}))
    assert read_settings(Path("a.yaml")) == {"env_kwargs": {"x": value}}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2 gives seed twice"),
        ("model.members: 1\nmodel:\n  members: 2", "model.members is given twice"),
        ("model:\n  member: 2", "Did you mean model.members"),
        ("max_kl: 0.1", "Did you mean algo.max_kl"),
        ("model:\n  learning_rate: 0,001", "must be a finite number"),
        ("total_steps: 100.000", "without separators"),
        ("total_steps: 1:30", "must be a whole number"),
        ("policy:\n  hidden_sizes: 1,024", "without separators"),
        ("policy:\n  hidden_sizes: [1,024]", "without separators"),
        ("env_kwargs:\n  g: [1,5, 2,7]", "line 2: write numbers with a point"),
        ("env_kwargs:\n  g: 9,81", "line 2: 9,81 may be a fraction"),
        ("""env_kwargs: '{"g": 1, "g": 2}'""", "gives g twice"),
        ("presett: paper", "Did you mean preset"),
        ("grid:\n  seed: [1]", "meta-mb sweep"),
        ("components:\n  reward: mine.f", "its own reward"),
        ("policy:\n\tcell: gru", "line 2, is not valid YAML"),
        ("seed: 1\n---\nseed: 2", "single document"),
        ("- seed", "settings by name"),
        ("preset: papr", "no preset papr"),
        ("seed: !!python/object/apply:os.mkdir [made]", "plain values"),
        pytest.param("#" * 1_000_001, "1,000,000 bytes", id="large"),
        pytest.param("a: " + "[" * 25 + "]" * 25, "20 levels", id="deep"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "20 levels", id="deeper"),
        pytest.param("a: &a [*a]", "20 levels", id="endless"),
        pytest.param(LAUGHS, "100,000 values", id="aliases"),
    ],
)
def test_a_bad_file_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        asked(text)
    assert not Path("made").exists()


@pytest.mark.parametrize("name", METHODS)
def test_a_trainer_accepts_its_papers_settings(name):
    method = METHODS[name]
    with meta_mb.Environment.of("MetaMB/Point2D-v0", method.settings()) as env:
        settings = method.defaults(env.spec, "paper")
        check_memory(settings, env.spec)
        trainer = import_object(method.trainer)(env, settings)
        assert set(trainer.schedule(0)) == set(trainer.stages())


def test_a_file_may_name_the_preset():
    assert asked("preset: paper\nimprove:\n  tasks: 2").model.hidden_sizes == (512, 512)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("sac", {"replay.capacity": 1e13}),
        ("ppo", {"policy.hidden_sizes": [10**6] * 2}),
        ("ppo", {"sampling.copies": 1e11}),
        ("mbmpo", {"model.members": 1e9}),
        ("mbmpo", {"improve.rollouts": 1e10}),
        ("ars", {"horizon": 1e200, "step_limits.rollout": None}),
        ("pets", {"planner.samples": 1e12}),
    ],
)
def test_settings_that_cannot_fit_in_memory_are_refused_by_name(method, settings):
    with pytest.raises(UserError, match=f"{next(iter(settings))} .* would need at least"):
        meta_mb.train(method, "Slider-v0", **settings)
    assert not list(Path().iterdir())


def test_a_snapshot_cannot_unpack_to_more_than_it_holds(finished_run):
    with zipfile.ZipFile(finished_run / "snapshots/latest.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def write(name, weights):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for member, data in (members | {"policy/w0.npy": weights}).items():
                archive.writestr(member, data)

    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    write("sound.npz", members["policy/w0.npy"])
    write("liar.npz", header.getvalue())
    write("bomb.npz", bytes(250_000_000))
    assert meta_mb.load_policy("sound.npz").params["w0"].shape == (2, 8)
    for name, message in {"liar.npz": "shorter than its shape", "bomb.npz": "would unpack"}.items():
        with pytest.raises(UserError, match=message):
            meta_mb.load_policy(name)
