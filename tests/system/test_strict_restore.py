"""A stored entry that is missing or unknown is an error, never a default."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError

STATE = "executor/stages/learn/train_state"


def edited(run, drop=None, add=None):
    """A copy of a run whose snapshot lacks the arrays that end in `drop`, or has one more."""
    path = Path(shutil.copytree(run, "run"), "snapshots/latest.npz")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    names = [x for x in manifest["arrays"] if not (drop and x.endswith(drop))] + [add] * bool(add)
    assert names != manifest["arrays"]
    np.save(zero := io.BytesIO(), 0.0)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | {"arrays": names}))
        for name in names:
            archive.writestr(f"{name}.npy", members.get(f"{name}.npy", zero.getvalue()))
    return Path("run")


@pytest.mark.parametrize(
    ("method", "lost"),
    [
        ("ppo", "/reward_scale"),
        ("ppo", f"{STATE}/algo/actor/adam/steps"),
        ("sac", "collect/stream/buffer/seeds"),
        ("sac", "buffer/columns/discounts"),
        ("sac", "evaluate/count"),
        ("metrpo", "slots/model/message/delta_scale"),
    ],
)
def test_a_lost_entry_stops_resuming(method, lost, trained):
    run = edited(trained(method), drop=lost)
    before = (run / "progress.csv").read_bytes()
    with pytest.raises(UserError, match="damaged: it lacks"):
        meta_mb.resume(run, 10**6, quiet=True, callbacks=lambda progress: progress.stop())
    assert (run / "progress.csv").read_bytes() == before


@pytest.mark.parametrize(
    "name", [f"{STATE}/params/w9", "executor/stages/learn/more", "executor/stages/other/x"]
)
def test_an_unknown_entry_stops_resuming(name, trained):
    with pytest.raises(UserError, match="does not know"):
        meta_mb.resume(edited(trained("ppo"), add=name), quiet=True)


def test_a_policy_that_lacks_a_normaliser_is_not_loaded(trained):
    with pytest.raises(UserError, match="has no obs_scale"):
        meta_mb.load_policy(edited(trained("ppo"), drop="policy/obs_scale"))


def test_a_setting_that_only_one_file_has_is_a_difference(trained):
    params = Path(shutil.copytree(trained("ppo"), "run"), "params.json")
    stored = json.loads(params.read_text())
    del stored["algo"]["learning_rate"]
    params.write_text(json.dumps(stored))
    with pytest.raises(UserError, match=r"algo.learning_rate \(missing against 0.02\)"):
        meta_mb.resume("run", quiet=True)
