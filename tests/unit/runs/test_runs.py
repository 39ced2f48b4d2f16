"""The run folder: its log, its snapshots, and reading them back."""

import json
import math
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import meta_mb
from meta_mb import UserError
from meta_mb.core.arrays import flatten
from meta_mb.core.settings import SnapshotSettings
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.history import restored_rows
from meta_mb.runs.progress_writer import ProgressTable
from meta_mb.trainers.checkpointer import Checkpointer
from support import TINY


@pytest.fixture
def run(finished_run):
    return Path(shutil.copytree(finished_run, "run"))


def cells(rows):
    return [{name: x for name, x in row.items() if not math.isnan(x)} for row in rows]


@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "b,c", 'é"', "100"]), st.floats()), max_size=6)
)
def test_the_header_grows_and_every_number_comes_back(values):
    rows = [{"Itr": number, **row} for number, row in enumerate(values)]
    with tempfile.TemporaryDirectory() as folder:
        table = ProgressTable(Path(folder, "progress.csv"))
        for row in rows:
            table.add(row)
        assert cells(read_progress(folder)) == cells(rows)


def test_resuming_drops_later_rows_and_a_torn_one():
    Path("progress.csv").write_text("Itr,late\n0,\n1,5\n2,6\n3,")
    ProgressTable(Path("progress.csv"), restored_rows(Path(), 2, "")).add({"Itr": 2, "late": 7})
    assert cells(read_progress(".")) == [{"Itr": 0}, {"Itr": 1, "late": 5}, {"Itr": 2, "late": 7}]


def test_the_folder_holds_what_is_promised(finished_run):
    names = {path.name for path in finished_run.iterdir()} - {".lock"}
    assert names == {
        "params.json",
        "progress.csv",
        "log.txt",
        "progress.png",
        "final.json",
        "tensorboard",
        "snapshots",
    }
    params = json.loads((finished_run / "params.json").read_text())
    assert (params["horizon"], params["policy"]["hidden_sizes"]) == (20, [8])
    assert params["versions"]["numpy"] == np.__version__
    assert "Final return" in (finished_run / "log.txt").read_text()


def test_tensorboard_reads_one_curve_after_a_resume(run):
    meta_mb.resume(run, quiet=True)
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("AverageReturn")
    expected = [(row["n_timesteps"], row["AverageReturn"]) for row in read_progress(run)]
    np.testing.assert_allclose([(event.step, event.value) for event in events], expected, rtol=1e-6)


def test_a_run_is_never_overwritten(run):
    before = (run / "progress.csv").read_bytes()
    with pytest.raises(UserError, match="already holds a run"):
        meta_mb.train("metrpo", "Slider-v0", out=run, **TINY)
    assert (run / "progress.csv").read_bytes() == before


def test_a_run_keeps_its_settings(run):
    params = json.loads((run / "params.json").read_text())
    (run / "params.json").write_text(json.dumps(params | {"seed": 5}))
    with pytest.raises(UserError, match=r"differ in seed \(5 against 0\)"):
        meta_mb.resume(run)


@pytest.mark.parametrize(
    ("mode", "kept"),
    [("last", {}), ("best", {"best": 1}), ("gap", {"itr_000000": 0, "itr_000002": 2})],
)
def test_snapshot_modes(mode, kept, finished_run):
    snapshot = read_snapshot(finished_run)
    with RunFolder.create("run", snapshot.record) as folder:
        checkpointer = Checkpointer(folder, SnapshotSettings(mode, gap=2), lambda: snapshot)
        for iteration in range(4):
            snapshot.counters["iterations"] = iteration
            checkpointer.after(iteration, is_best=iteration < 2, is_urgent=iteration == 3)
    found = {
        path.stem: read_snapshot(path).counters["iterations"] for path in folder.snapshots.iterdir()
    }
    assert found == kept | {"latest": 3}


def test_a_kept_snapshot_has_no_buffers_but_can_be_scored(run):
    kept = run / "snapshots/itr_000002.npz"
    assert not [name for name in flatten(read_snapshot(kept).arrays) if "buffer" in name]
    assert len(meta_mb.evaluate(kept, 3)["returns"]) == 3
    kept.replace(run / "snapshots/latest.npz")
    with pytest.raises(UserError, match="without buffers"):
        meta_mb.resume(run)


def test_numpy_alone_opens_a_snapshot(finished_run):
    with np.load(finished_run / "snapshots/latest.npz", allow_pickle=False) as archive:
        assert archive["policy/w0"].shape == (2, 8)
        assert json.loads(archive["manifest.json"])["run"]["format_version"] == 2


@given(st.floats(0, 0.999))
def test_a_cut_off_snapshot_is_named(finished_run, share):
    whole = (finished_run / "snapshots/latest.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(UserError, match="cut off or damaged"):
        read_snapshot("cut.npz")


@given(st.floats(0, 0.999))
def test_a_flipped_byte_never_gives_other_numbers(finished_run, place):
    data = bytearray((finished_run / "snapshots/latest.npz").read_bytes())
    data[int(place * len(data))] ^= 0xFF
    Path("flipped.npz").write_bytes(data)
    try:
        arrays = read_snapshot("flipped.npz").arrays
    except UserError:
        return
    np.testing.assert_equal(flatten(arrays), flatten(read_snapshot(finished_run).arrays))


def test_foreign_files_are_named():
    np.savez("arrays.npz", x=np.ones(3))
    Path("params.pkl").write_bytes(b"\x80\x04K\x01.")
    with zipfile.ZipFile("newer.npz", "w") as archive:
        archive.writestr("manifest.json", '{"run": {"format_version": 99, "method": "mbmpo"}}')
    for path, message in {
        "arrays.npz": "not a meta-mb snapshot",
        "params.pkl": "not a meta-mb snapshot",
        "newer.npz": "format version 99",
        "absent.npz": "there is no file",
        ".": "not a run folder",
    }.items():
        with pytest.raises(UserError, match=message):
            meta_mb.load_policy(path)
