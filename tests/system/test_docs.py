"""The manual's examples, links and generated page."""

import re
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import meta_mb
from meta_mb.api import sweeps, training
from meta_mb.api.requests import Request
from meta_mb.cli import main
from meta_mb.core.settings import EnsembleRunSettings
from meta_mb.runs import read_progress
from meta_mb.runs.outcome import Outcome
from support import FOLLOWED_PAGES, ROOT, commands, run_blocks, write_run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?s)(?:as\s`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```")


def page_named(name):
    return ROOT / "docs" / f"{name}.md"


def follow(page):
    run_blocks(BLOCK.findall(page.read_text()), succeed)


def succeed(words):
    assert main(words) == 0


@pytest.fixture(autouse=True)
def _forget_examples(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(gym.registry)
    yield
    for name in {"Cart-v0", "Wind-v0", "Hoist-v0"} - before:
        gym.registry.pop(name, None)
    for name in ("cart", "wind", "hoist", "awr", "smooth", "short", "circle"):
        sys.modules.pop(name, None)


@pytest.fixture
def _briefly(monkeypatch):
    """Runs end after one iteration and a short fit, and a sweep trains its last run alone."""
    resolved, runs = Request.resolved, sweeps.study

    def shortened(*arguments):
        preset, settings = resolved(*arguments)
        if isinstance(settings, EnsembleRunSettings):
            settings = settings.merged({"model": {"max_epochs": 1, "epoch_steps": 100}})
        return preset, settings.merged({"total_steps": 1})

    monkeypatch.setattr(Request, "resolved", shortened)
    monkeypatch.setattr(sweeps, "study", lambda *a: runs(*a[:2], {"total_steps": 1})[-1:])


@pytest.mark.usefixtures("_briefly")
@pytest.mark.parametrize("name", [x for x in FOLLOWED_PAGES if x != "extending"])
def test_a_page_can_be_followed(name):
    follow(page_named(name))
    assert list(Path().rglob("final.json"))


def test_the_added_method_is_short_and_learns():
    follow(page_named("extending"))
    assert len(Path("awr.py").read_text().splitlines()) < 100
    assert meta_mb.evaluate("runs/awr", 20)["mean_return"] > 150  # untrained, it is under 60
    for run in ("smooth-ppo", "smooth-sac", "short"):
        assert read_progress(f"runs/{run}")[-1]["ExtraLoss"] > 0
    assert read_progress("runs/circle")[-1]["ExtraModelLoss"] > 0


def test_three_commands_lead_from_a_sweep_to_a_paper(monkeypatch):
    def made_up(waiting, out, *_):
        for number, point in enumerate(waiting):
            settings = point.values | {"seed": int(point.values["seed"])}
            write_run(out / point.name, [(0, 0), (9, number)], **settings)
            (outcome := Outcome(9, 1, [number])).write(out / point.name)
            yield point.name, outcome

    monkeypatch.setattr(sweeps, "_results", made_up)
    run_blocks(BLOCK.findall(page_named("paper").read_text())[:1], succeed)
    assert "PPO & 9.00 [" in Path("scores.tex").read_text()
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")


def test_optuna_tunes_and_prunes():
    [script] = [x[2] for x in BLOCK.findall(page_named("paper").read_text()) if x[1] == "python"]
    fewer = {"30_000": "1", "n_trials=20": "n_trials=2", "MedianPruner(3)": "MedianPruner(1)"}
    for old, new in fewer.items():
        script = script.replace(old, new)
    pruned = "trial.should_prune()"
    exec(script.replace(pruned, f"({pruned} or trial.number)"), names := {})
    assert [x.state.name for x in names["study"].trials] == ["COMPLETE", "PRUNED"]
    assert all(x.intermediate_values for x in names["study"].trials)


def test_the_example_family_passes_the_check():
    run_blocks([x for x in BLOCK.findall(page_named("families").read_text()) if x[0]], succeed)
    result = meta_mb.check_env("wind:Wind-v0")
    assert {finding["level"] for finding in result["findings"]} == {"ok"}
    assert "promp" in result["methods"]


def test_the_other_pages_commands_resolve_to_settings(monkeypatch):
    asked = []
    monkeypatch.setattr(
        training, "_opened", lambda _, settings, rules: asked.append(settings) or 1 / 0
    )
    monkeypatch.setattr(sweeps, "_results", lambda runs, *_: asked.append(runs) or 1 / 0)
    pages = set(PAGES) - set(map(page_named, FOLLOWED_PAGES))
    scripts = [x[2] for page in pages for x in BLOCK.findall(page.read_text()) if x[1] == "sh"]
    starts = ["meta-mb", "train"], ["meta-mb", "sweep"]
    shown = [words[1:] for script in scripts for words in commands(script) if words[:2] in starts]
    for words in shown:
        with pytest.raises(ZeroDivisionError):
            main(words)
    assert len(asked) == len(shown) > 5


def test_the_settings_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/write_settings.py"))
    assert script["PAGE"].read_text() == script["text"](), "run make docs"


def test_the_result_tables_are_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/write_tables.py"))
    for page in script["PAGES"]:
        assert page.read_text() == script["text"](page), "run make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
