"""Everything that a run keeps on disk: settings, logs, snapshots and plots.

Names are imported on first use, so that reading a snapshot needs NumPy alone.
"""

from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports

if TYPE_CHECKING:
    from meta_mb.runs.comparing import plot
    from meta_mb.runs.folder import RunFolder
    from meta_mb.runs.logger import TabularLogger
    from meta_mb.runs.progress import read_progress
    from meta_mb.runs.record import RunRecord
    from meta_mb.runs.results import load_progress
    from meta_mb.runs.snapshots import Snapshot, read_snapshot

__all__ = [
    "RunFolder",
    "RunRecord",
    "Snapshot",
    "TabularLogger",
    "load_progress",
    "plot",
    "read_progress",
    "read_snapshot",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "comparing": ["plot"],
        "folder": ["RunFolder"],
        "logger": ["TabularLogger"],
        "progress": ["read_progress"],
        "record": ["RunRecord"],
        "results": ["load_progress"],
        "snapshots": ["Snapshot", "read_snapshot"],
    },
)
