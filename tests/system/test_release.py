"""What the release wrote still opens and resumes, and what its docs show still works.

`release/make.py` made the fixtures. These tests use only what those docs show.
"""

import importlib
import inspect
import json
import pkgutil
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
import toy_lessons  # noqa: F401  (a run names it)
from meta_mb.api.grids import study
from meta_mb.core import METHODS
from support import FOLLOWED_PAGES, ROOT, commands, run_blocks

RELEASE = Path(__file__).with_name("release")
make = SimpleNamespace(**runpy.run_path(str(RELEASE / "make.py")))
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
NAMES = re.findall(r"(?m)^[^#\n].*", (RELEASE / "names.txt").read_text())
COUNTER = re.compile(r"Itr|n_timesteps|(Model|Replay|Preloaded)Steps|.*Updates|Level.*")


@pytest.fixture
def _files():
    shutil.copytree(RELEASE / "files", ".", dirs_exist_ok=True)


def assert_same_rows(rows, wanted):
    """Columns may have been added. The tolerance is for another CPU's rounding."""
    assert len(rows) == len(wanted) > 0
    for row, old in zip(rows, wanted, strict=True):
        close = {
            k: x if COUNTER.fullmatch(k) else pytest.approx(x, 0.01, 1e-3) for k, x in old.items()
        }
        assert {name: row.get(name) for name in old} == close


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("name", EXPECTED["policies"])
def test_a_policy_gives_the_same_actions(name):
    policy, old = meta_mb.load_policy(name), EXPECTED["policies"][name]
    np.testing.assert_allclose(make.actions(policy, old["observations"]), old["actions"], atol=1e-3)
    assert np.isfinite(meta_mb.evaluate(policy, episodes=2)["mean_return"])


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_resumes_to_the_same_rows(name):
    earlier, old = make.rows(name), EXPECTED["runs"][name]
    meta_mb.resume(name, total_steps=old["total"], quiet=True)
    assert make.rows(name)[: len(earlier)] == earlier
    assert_same_rows(make.rows(name)[len(earlier) :], old["later"])


@pytest.mark.usefixtures("_files")
def test_a_run_whose_preset_was_deleted_resumes_and_can_be_repeated():
    path, old = Path("mbmpo/params.json"), EXPECTED["runs"]["mbmpo"]
    record = json.loads(path.read_text()) | {"preset": "swinging"}
    path.write_text(json.dumps(record))
    earlier = make.rows("mbmpo")
    meta_mb.resume("mbmpo", total_steps=old["total"], quiet=True)
    assert_same_rows(make.rows("mbmpo")[len(earlier) :], old["later"])
    meta_mb.train(config=path, out="again", total_steps=1, quiet=True)
    [point] = study({"seed": [1]}, path, {})
    assert point.request.asked().improve.steps == record["improve"]["steps"]
    again = json.loads(Path("again/params.json").read_text())
    for section in ("policy", "model", "improve", "advantages", "algo"):
        assert record[section].items() <= again[section].items()


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("deleted_preset", [None, "settling"])
def test_a_sweep_goes_on(deleted_preset):
    old, names = EXPECTED["sweep"], Path("sweep/sweep.json")
    if deleted_preset:
        named = json.loads(names.read_text())
        names.write_text(json.dumps({run: [*x, "preset"] for run, x in named.items()}))
        for path in Path("sweep").glob("*/params.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"preset": deleted_preset}))
    summary = meta_mb.sweep(total_steps=old["total"], **make.SWEEP)
    assert [row["run"] for row in summary] == list(old["rows"])
    assert [row["score"] for row in summary] == pytest.approx(old["scores"], 0.01)
    for run, rows in old["rows"].items():
        assert_same_rows(make.rows(run), rows)


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("data", "env", "steps"),
    [("episodes.npz", "Pendulum-v1", 100), ("recorded", "toy_envs:Slider-v0", 260)],
)
def test_stored_steps_are_taken_in(data, env, steps):
    brief = {"total_steps": 1, "final_episodes": 0, "evaluation": {"episodes": 0}}
    brief |= {"replay": {"warm_up": 1000}, "sampling": {"rounds": 1}}
    run = meta_mb.train("sac", env, data=data, quiet=True, **brief)
    assert make.rows(run)[0]["PreloadedSteps"] == steps


# The docs' programs. Their text is unchanged; only their budgets are cut, from outside.

FOLLOWED = ("tutorial", "usage", "extending", "architecture", "meta-testing", "methods/rl2")
BRIEF = {
    "train": "--total-steps 1",
    "sweep": "--total-steps 1 --final-episodes 1 --method ars --seed 0",
    "eval": "--episodes 2",
}

FEW = {"final_episodes": 1, "evaluation": {"episodes": 0}}
IN_A_MODEL = FEW | {
    "model": {"members": 2, "max_epochs": 1, "epoch_steps": 1},
    "improve": {"steps": 1, "tasks": 2, "rollouts": 5, "rivals": 0},
}
SMALL = {
    "metrpo": IN_A_MODEL,
    "promp": FEW | {"tasks": {"count": 2, "episodes": 2}, "horizon": 5},
    "rl2": FEW | {"trials": {"count": 4}, "horizon": 5},
}


def as_flags(settings, prefix="--"):
    words = []
    for key, x in settings.items():
        flag = prefix + key.replace("_", "-")
        words += as_flags(x, f"{flag}.") if x and isinstance(x, dict) else [flag, str(x)]
    return words


def blocks(page):
    return make.BLOCK.findall((RELEASE / "examples" / f"{page}.txt").read_text())


@pytest.fixture
def _briefly(monkeypatch):
    train, resume, defaults = meta_mb.train, meta_mb.resume, meta_mb.Method.defaults

    def brief_train(method, *arguments, **settings):
        return train(method, *arguments, **settings | SMALL.get(method, FEW) | {"total_steps": 1})

    def small_defaults(method, *arguments, **options):
        settings = defaults(method, *arguments, **options)
        return settings.merged(IN_A_MODEL) if method is METHODS["mbmpo"] else settings

    monkeypatch.setattr(meta_mb, "train", brief_train)
    monkeypatch.setattr(meta_mb.Method, "defaults", small_defaults)
    monkeypatch.setattr(meta_mb, "resume", lambda run, **_: resume(run, total_steps=2))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(gym.registry)
    yield
    for name in {"Cart-v0", "Wind-v0"} - before:
        gym.registry.pop(name, None)
    for name in ("cart", "wind", "awr"):
        sys.modules.pop(name, None)


@pytest.mark.usefixtures("_briefly")
@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_can_be_followed(page):
    released, today = blocks(Path(page).name), ROOT / "docs" / f"{page}.md"
    if page in FOLLOWED_PAGES and released == make.BLOCK.findall(today.read_text()):
        pytest.skip("test_docs.py runs the same programs")

    def briefly(words):
        small = SMALL.get(words[1], FEW) if words[0] == "train" else {}
        make.command(*words, *BRIEF.get(words[0], "").split(), *as_flags(small))

    run_blocks(released, briefly)
    assert list(Path().rglob("final.json"))


@pytest.mark.usefixtures("_briefly")
def test_the_example_family_passes_the_check():
    Path("wind.py").write_text(blocks("families")[0][2])
    assert "promp" in make.command("check-env", "wind:Wind-v0")


def test_every_command_in_the_docs_has_its_flags():
    pages = [file.stem for file in (RELEASE / "examples").iterdir()]
    scripts = [text for page in pages for _, language, text in blocks(page) if language == "sh"]
    shown = [
        words[1:] for script in scripts for words in commands(script) if "meta-mb" in words[:1]
    ]
    assert len(shown) > 30
    for name, *words in shown:
        known = make.flags(name)
        if name in ("train", "sweep"):
            known += make.flags("train", words[0] if words[0] in METHODS else "ppo")
        if "awr:METHOD" not in words:  # its page is followed above
            assert {word for word in words if word.startswith("--")} <= set(known)


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_keeps_its_flags(command):
    assert set(INTERFACE["flags"][command]) <= set(make.flags(command))


@pytest.mark.parametrize("method", INTERFACE["settings"])
def test_a_method_keeps_its_settings_and_presets(method):
    settings = INTERFACE["settings"][method]
    with meta_mb.Environment("Pendulum-v1") as env:
        METHODS[method].defaults(env.spec).merged(settings)
        for preset in set(INTERFACE["presets"][method]) - {
            "settling",
            "swinging",
        }:  # see the changelog
            METHODS[method].defaults(env.spec, preset)
    assert set(as_flags(settings)[::2]) <= set(make.flags("train", method))


def test_the_tasks_keep_their_ids():
    assert set(INTERFACE["list"]["tasks"]) <= set(make.command("list").split())


def defined_anywhere(name):
    for module in pkgutil.walk_packages(meta_mb.__path__, "meta_mb."):
        spec = module.module_finder.find_spec(module.name)
        if re.search(rf"(?m)^class {name}\b", Path(spec.origin).read_text()):
            yield getattr(importlib.import_module(module.name), name)


@pytest.mark.parametrize("line", NAMES)
def test_a_name_in_the_docs_resolves(line):
    path, _, parameters = line.removesuffix(")").partition("(")
    if path.startswith("*."):
        _, name, *attributes = path.split(".")
        found = list(defined_anywhere(name))
        for attribute in attributes:
            found = [getattr(x, attribute) for x in found if hasattr(x, attribute)]
        assert found
    else:
        found = [pkgutil.resolve_name(path)]
    if parameters:
        assert set(parameters.split(", ")) <= set(inspect.signature(found[0]).parameters)
