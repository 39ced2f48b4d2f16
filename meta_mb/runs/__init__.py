"""Everything that a run keeps on disk: settings, logs, snapshots and plots."""

from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.runs.plots import plot
from meta_mb.runs.progress import read_progress
from meta_mb.runs.record import RunRecord
from meta_mb.runs.snapshots import Snapshot, read_snapshot

__all__ = [
    "RunFolder",
    "RunRecord",
    "Snapshot",
    "TabularLogger",
    "plot",
    "read_progress",
    "read_snapshot",
]
