"""The folder in which XLA keeps compiled programs between runs."""

import contextlib
import hashlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_FLAG = "--tf_xla_persistent_cache_directory"
_OURS = re.compile(rf" {_FLAG}='([^']*xla.[0-9a-f]{{16}})'")
_MOST_BYTES, _LEAST_FREE_BYTES = 500e6, 1e9
_under_way: list[None] = []


def enable(version: str) -> None:
    """Name the folder to TensorFlow, unless the user has. This must precede its first operation.

    XLA fails to compile what it cannot store, so a folder that may refuse a file is not used.
    """
    import platformdirs  # a policy that only acts needs neither this nor joblib

    root = Path(os.environ.get("META_MB_CACHE") or platformdirs.user_cache_dir("meta-mb"))
    # A worker inherits its run's folder, but may have fewer threads.
    flags = os.environ["TF_XLA_FLAGS"] = _OURS.sub("", os.environ.get("TF_XLA_FLAGS", ""))
    if _FLAG in flags or str(root) == "none" or "'" in str(root):
        return
    with contextlib.suppress(OSError):
        folder = root.absolute() / "xla" / _machine(version)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        prune(folder.parent, _MOST_BYTES)
        if shutil.disk_usage(folder).free > _LEAST_FREE_BYTES:
            os.environ["TF_XLA_FLAGS"] = f"{flags} {_FLAG}='{folder}'"


def clear() -> None:
    """Delete the programs of the folder in use, unless the user named that to TensorFlow."""
    for folder in _OURS.findall(os.environ.get("TF_XLA_FLAGS", "")):
        for path in Path(folder).glob("*.pb"):
            path.unlink(missing_ok=True)


def prune(root: Path, most_bytes: float) -> None:
    """Delete the programs that were used longest ago, down to so many bytes."""
    files = [(path.stat(), path) for path in root.glob("*/*.pb")]
    for status, path in sorted(files, key=lambda x: -max(x[0].st_atime, x[0].st_mtime)):
        if (most_bytes := most_bytes - status.st_size) < 0:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    _under_way.append(None)
    try:
        yield
    finally:
        _under_way.pop()


def is_compiling() -> bool:
    """Whether a function of this process is in its first call."""
    return bool(_under_way)


def processor_features() -> list[str]:
    """Those that Linux lists."""
    text = info.read_text() if (info := Path("/proc/cpuinfo")).exists() else ""
    return (
        found[1].split() if (found := re.search(r"^(?:flags|Features).*:(.*)", text, re.M)) else []
    )


def _machine(version: str) -> str:
    """A program is machine code, for one processor, number of threads and compiler."""
    import joblib

    variables = [os.environ.get(x) for x in ("XLA_FLAGS", "TF_NUM_INTRAOP_THREADS")]
    parts = version, processor_features() or platform.node(), joblib.cpu_count(), variables
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
