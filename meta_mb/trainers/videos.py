"""Filming a policy while it trains."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from meta_mb.core import MetaMBError
from meta_mb.core.children import Child
from meta_mb.environments.environment import Environment
from meta_mb.environments.portable import Portable
from meta_mb.evaluation.runner import Options, PolicyRunner
from meta_mb.evaluation.viewer import Viewer
from meta_mb.policies.trained import TrainedPolicy

_LONGEST_FILMING = 900  # seconds


class Videos:
    """Films in another process, one video at a time, so that no fault of OpenGL ends the run."""

    def __init__(self, folder: Path, env: Environment) -> None:
        self._folder, self._env = folder, env
        self._child: Child | None = None

    def start(self, policy: TrainedPolicy, scenes: Mapping[str, Mapping[str, Any]]) -> None:
        """Film each scene under its name, with its further `Options`."""
        self.finish()
        videos = {self._folder / f"{name}.mp4": scene for name, scene in scenes.items()}
        try:
            arguments = policy, videos, Portable(self._env.source), self._env.kwargs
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


class _Camera:
    """In the other process."""

    def film(self, policy: TrainedPolicy, videos: dict[Path, Any], env: Any, kwargs: Any) -> None:
        for video, scene in videos.items():
            runner = PolicyRunner(policy, Options(**scene), env, kwargs, None, trust=True)
            with Viewer(runner, video) as viewer:
                viewer.show(None, 1)
