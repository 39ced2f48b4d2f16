"""Filming a policy while it trains."""

import dataclasses
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from meta_mb.core import MetaMBError
from meta_mb.core.children import Child
from meta_mb.core.registry import import_object
from meta_mb.environments import Environment
from meta_mb.environments.portable import Portable
from meta_mb.policies import Policy
from meta_mb.runs import Snapshot
from meta_mb.runs.files import writing
from meta_mb.runs.snapshots import write_snapshot

_LONGEST_FILMING = 900  # seconds


class Videos:
    """Films in another process, one video at a time, so that no fault of OpenGL ends the run."""

    def __init__(self, folder: Path, env: Environment, policy: Policy) -> None:
        self._folder, self._env, self._policy = folder, env, policy
        self._snapshot = folder / ".policy.npz"
        self._child: Child | None = None

    def start(self, snapshot: Snapshot, scenes: Mapping[str, Mapping[str, Any]]) -> None:
        """Film each scene under its name, with its further arguments for `play`."""
        self.finish()
        videos = {self._folder / f"{name}.mp4": scene for name, scene in scenes.items()}
        try:
            with writing(self._folder):
                self._folder.mkdir(exist_ok=True)
            write_snapshot(self._snapshot, dataclasses.replace(snapshot, resumable=False))
            arguments = (
                self._snapshot,
                videos,
                self._policy,
                Portable(self._env.source),
                self._env.kwargs,
            )
            self._child = Child("the video's process", _Camera)
            self._child.submit("film", *arguments)
        except MetaMBError as error:
            warnings.warn(f"no video was made: {error}", stacklevel=1)
            self.__exit__()

    def finish(self) -> None:
        """Wait for the video that is being made."""
        try:
            if self._child:
                self._child.result(_LONGEST_FILMING)
        except MetaMBError as error:
            warnings.warn(f"no video was made: {error}", stacklevel=1)
        finally:
            self.__exit__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._child:
            self._child.close()
            self._child = None
            self._snapshot.unlink(missing_ok=True)


class _Camera:
    """The other process uses the package as any user would."""

    def film(
        self, snapshot: Path, videos: dict[Path, Any], policy: Policy, env: Any, kwargs: Any
    ) -> None:
        trained = import_object("meta_mb:load_policy")(snapshot, policy=policy)
        for video, scene in videos.items():
            import_object("meta_mb:play")(
                trained, video=video, env=env, env_kwargs=kwargs, trust=True, **scene
            )
