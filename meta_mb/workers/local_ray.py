"""A Ray on this machine that listens on loopback only, contacts nobody and ends with the run."""

import contextlib
import json
import os
import site
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import psutil

from meta_mb.core.children import Child

_REPLACED = "META_MB_REPLACED_VARIABLES"  # in Ray's processes: the user's own values, as JSON


@contextlib.contextmanager
def loopback_only(home: str) -> Iterator[None]:
    """A Ray that starts in this block stays on loopback. `home` is a folder that must outlast it.

    Even with usage statistics off, Ray asks cloud metadata services where it runs, unless it finds
    a cluster's configuration in its home. Only its own processes keep that home.
    """
    from ray._private import ray_constants

    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    variables = {
        "HOME": home,
        "PYTHONUSERBASE": site.getuserbase(),  # what `pip install --user` put in the real home
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # a cluster reports even that reporting is off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means loopback
        "SPT_NOENV": "1",  # or a process that sets its title hides its home from `_Reaper`
    } | _token_variables()
    names = *variables, _REPLACED, "PYTHONBREAKPOINT"  # Ray sets that one itself
    replaced = {name: os.environ.get(name) for name in names}
    was_enabled = ray_constants.ENABLE_RAY_CLUSTER  # that variable, as Ray read it on import
    try:
        _set_variables(variables | {_REPLACED: json.dumps(replaced)})
        ray_constants.ENABLE_RAY_CLUSTER = False
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_enabled
        _set_variables(replaced)


def users_variables() -> dict[str, str | None]:
    """In one of Ray's processes, what undoes `loopback_only`. None stands for unset."""
    return json.loads(os.environ.get(_REPLACED, "{}"))


@contextlib.contextmanager
def local_ray(start: Callable[[], None]) -> Iterator[None]:
    """Start Ray by `start`. What is left of it is killed as the block ends or this process dies."""
    with contextlib.closing(Child("the process that ends Ray", _Reaper, os.getpid())) as reaper:
        with loopback_only(reaper.call("home")):
            start()
        reaper.call("stop_watching")
        yield


class _Reaper:
    """Without it, Ray's agents would spend a minute trying to report that the run was killed.

    It notes the run's descendants while Ray starts, since they are orphans once the run is dead.
    """

    def __init__(self, run: int) -> None:
        self._run, self._descendants = psutil.Process(run), set[psutil.Process]()
        self._home = tempfile.TemporaryDirectory(prefix="meta-mb-ray-")
        self._has_started, self._watcher = threading.Event(), threading.Thread(target=self._watch)
        self._watcher.start()

    def home(self) -> str:
        return self._home.name

    def stop_watching(self) -> None:
        self._has_started.set()
        self._watcher.join()

    def close(self) -> None:
        self.stop_watching()
        for process in self._descendants:
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOME") == self.home():  # not one of the user's
                    process.kill()
        self._home.cleanup()

    def _watch(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._has_started.wait(0.05)
            with contextlib.suppress(psutil.Error):
                self._descendants.update(self._run.children(recursive=True))


def _token_variables() -> dict[str, str]:
    """Keep Ray's token in the real home, since a process reads it once for all its connections."""
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

    with contextlib.suppress(RuntimeError):  # the home cannot be written to
        ensure_token_if_auth_enabled()
    path = os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token"
    return {"RAY_AUTH_TOKEN_PATH": str(path)} if Path(path).exists() else {}


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
