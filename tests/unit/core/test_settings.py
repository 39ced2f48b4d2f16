"""Settings from Python, flags and files."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import UserError
from meta_mb.api import training
from meta_mb.cli import main
from meta_mb.core import METHODS
from meta_mb.core.settings.schema import leaves
from meta_mb.methods.mbmpo.config import MBMPOSettings

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.fixture
def resolved(monkeypatch):
    """The `params.json` that `meta-mb train` writes, without the training."""
    monkeypatch.setattr(training, "_run", lambda *arguments: None)

    def resolve(*flags):
        assert main(["train", "mbmpo", "--out", "run", *flags]) == 0
        return json.loads(Path("run/params.json").read_text())

    return resolve


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_preset_survives_json_and_every_setting_is_explained(method):
    assert method.settings().merged(method.presets["paper"]) != method.settings()
    for preset in method.presets.values():
        settings = method.settings().merged(preset)
        assert method.settings().merged(settings.to_json()) == settings
    assert all(leaf.doc for leaf in leaves(method.settings()))


@given(JSON)
def test_any_value_is_either_kept_or_refused_by_name(value):
    for leaf in leaves(MBMPOSettings()):
        section, _, name = leaf.path.rpartition(".")
        try:
            settings = MBMPOSettings().merged(
                {section: {name: value}} if section else {name: value}
            )
        except UserError as error:
            assert leaf.path in str(error)  # noqa: PT017
        else:
            assert MBMPOSettings().merged(settings.to_json()).to_json() == settings.to_json()


def test_flags_lie_over_the_file_and_the_file_over_the_preset(resolved):
    config = {"env": "Pendulum-v1", "seed": 3, "model": {"members": 2, "batch_size": 7}}
    Path("config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    flags = "--model.members 4 --policy.hidden_sizes 8 4 --total-steps 1e3 --improve.interleave"
    params = resolved("--config", "config.json", *flags.split())
    assert (params["seed"], params["total_steps"], params["horizon"]) == (3, 1000, 200)
    assert (params["model"]["members"], params["model"]["batch_size"]) == (4, 7)
    assert (params["policy"]["hidden_sizes"], params["improve"]["interleave"]) == ([8, 4], True)
    assert params["collect"]["episodes"] == METHODS["mbmpo"].presets["small"]["collect"]["episodes"]


def test_a_runs_settings_on_another_environment_take_that_ones_time_limit(resolved, finished_run):
    params = json.loads((finished_run / "params.json").read_text()) | {"method": "mbmpo"}
    Path("config.json").write_text(json.dumps(params))
    assert resolved("--config", "config.json", "--env", "MetaMB/Reacher-v0")["horizon"] == 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model": {"member": 2}}', "no setting model.member. Did you mean model.members"),
        ('{"seed": 1, "seed": 2}', "seed twice"),
        ('{"method": "metrpo"}', "settings for metrpo"),
        ('{"model": 3}', "model must be a group"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_settings_file_is_explained(text, message):
    Path("config.json").write_text(text)
    with pytest.raises(UserError, match=message):
        meta_mb.train("mbmpo", "Pendulum-v1", config="config.json")
