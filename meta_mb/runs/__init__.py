"""Everything that a run keeps on disk. Reading a snapshot needs NumPy alone."""

from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports

if TYPE_CHECKING:
    from meta_mb.runs.progress import read_progress
    from meta_mb.runs.snapshots import read_snapshot

__getattr__, __dir__ = lazy_exports(__file__)
