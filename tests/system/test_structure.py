"""Each method lives in its folder, and nowhere else."""

import ast
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

import meta_mb
from meta_mb.cli import main
from meta_mb.core import METHODS
from support import ROOT, finish, python

SOURCE = ROOT / "meta_mb"
FOLDERS = {name: method.trainer.split(".")[2] for name, method in METHODS.own.items()}
SHARED_UPDATES = {"vpg", "trpo", "ppo", "sac", "ars", "maml"}
EXPORTS_AND_MIGRATIONS = {SOURCE / "__init__.py", SOURCE / "runs/migrations.py"}


def words_in(path):
    """Identifiers count word by word. Two words in a row count as one too, as in MB-MPO."""
    text = re.sub(r"\.svg\b|\\s", "", path.read_text()).replace("²", "2")
    whole = re.findall(r"[a-z0-9]+", text.lower())
    parts = [x.lower() for x in re.findall(r"[A-Z]+\d?[A-Z]?(?![a-z])|[A-Za-z][a-z]+\d?", text)]
    return {*whole, *parts, *(a + b for words in (whole, parts) for a, b in pairwise(words))}


def test_no_methods_name_stands_outside_its_folder():
    words = {x: words_in(x) for x in SOURCE.rglob("*.py") if x not in EXPORTS_AND_MIGRATIONS}
    strays = [
        (name, str(path.relative_to(SOURCE)))
        for name, folder in FOLDERS.items()
        for path in words
        if name not in SHARED_UPDATES and name.replace("-", "") in words[path]
        if path.parent != SOURCE / "methods" / folder
    ]
    assert not strays, strays
    assert "mbmpo" in words[SOURCE / "methods/mbmpo/trainer.py"]


def test_no_shared_module_or_other_method_imports_a_method():
    """So deleting a folder cannot break another. Imports within functions count too."""
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        nodes = ast.walk(ast.parse(path.read_text()))
        modules = [x.module for x in nodes if isinstance(x, ast.ImportFrom)]
        used = {x.split(".")[2] for x in modules if x.startswith("meta_mb.methods.")}
        assert used <= {path.parent.name}, path


def test_with_the_other_folders_deleted_a_method_still_trains_and_is_listed():
    """These two build on PPO and on SAC, whose own folders go too."""
    kept = ["gail", "mbpo"]
    gone = set(FOLDERS.values()) - set(kept)
    shutil.copytree(SOURCE, "meta_mb", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in gone:
        shutil.rmtree(Path("meta_mb/methods", folder))
    code = """
import os, meta_mb, toy_lessons
from meta_mb import *
from meta_mb.cli import main
assert meta_mb.__file__.startswith(os.getcwd())
few = {"env": "toy_envs:Slider-v0", "total_steps": 1, "final_episodes": 1, "quiet": True}
meta_mb.train("gail", demos=toy_lessons.demos_file(), sampling={"segment": 8}, **few)
meta_mb.train("mbpo", model={"members": 1, "epoch_steps": 2}, **few)
main(["list", "--json"])
"""
    assert json.loads(finish(python("-c", code))[0])["methods"] == [*kept, "mopo"]
    assert len(list(Path("runs").glob("*/final.json"))) == 2


def test_the_package_lists_its_exports():
    assert {"train", "load_progress", "MBMPOTrainer", "Networks"} <= set(dir(meta_mb))
    assert all(getattr(meta_mb, name) for name in meta_mb.__all__)


@pytest.mark.parametrize(
    ("method", "flag", "ours"),
    [
        ("ppo", "--gamma", "--advantages.discount"),
        ("ppo", "--n_envs", "--sampling.copies"),
        ("sac", "--learning-starts", "--replay.warm-up"),
        ("sac", "--algo.tau", "--algo.target-rate"),
    ],
)
def test_the_fields_word_for_a_setting_is_answered_with_ours(method, flag, ours, capsys):
    assert main(["train", method, "--env", "Slider-v0", flag, "1"]) == 2
    assert f"Did you mean {ours}?" in capsys.readouterr().err
