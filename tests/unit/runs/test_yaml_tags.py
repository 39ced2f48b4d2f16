"""YAML's standard tags in settings files."""

from pathlib import Path

import pytest
import yaml

from meta_mb import UserError
from meta_mb.core import METHODS
from meta_mb.runs.config_files import read_settings


def read(text):
    Path("mine.yaml").write_text(text)
    return read_settings(Path("mine.yaml"))


@pytest.mark.parametrize(
    "value", ["!!float 3e-4", "!!float '1'", "!!int 0x10", "!!bool yes", "!!null ''", "!!str 5"]
)
def test_a_tagged_value_is_what_pyyaml_makes_of_it(value):
    text = f"env_kwargs: !!map {{x: {value}}}"
    assert repr(read(text)) == repr(yaml.safe_load(text))


def test_settings_take_tagged_numbers():
    changes = read("total_steps: !!float 1e5\nadvantages:\n  discount: !!float 9e-1")
    settings = METHODS["ppo"].settings().merged(changes)
    assert (repr(settings.total_steps), settings.advantages.discount) == ("100000", 0.9)


@pytest.mark.parametrize(
    "value",
    ["!!float x", "!!int ''", "!!bool 2", "!!float [1]", "!!seq 1", "!!binary AA==", "!int 1"],
)
def test_other_tags_and_unsuitable_values_are_refused_with_their_line(value):
    with pytest.raises(UserError, match="line 1"):
        read(f"seed: {value}")
