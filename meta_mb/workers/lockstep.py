"""Running stages in workers, one step at a time."""

from collections.abc import Sequence
from typing import Any

from meta_mb.workers.inline import InlineExecutor
from meta_mb.workers.stage import Report
from meta_mb.workers.worker import RemoteStage, Worker


class LockstepExecutor(InlineExecutor):
    """Follows the schedule as `InlineExecutor` does, and so gives the same results."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        for worker in workers:
            worker.begin_building()
        for worker in workers:
            worker.finish_building()
        self.remotes: dict[str, RemoteStage] = {
            name: stage for worker in workers for name, stage in worker.stages.items()
        }
        super().__init__({name: lambda x=stage: x for name, stage in self.remotes.items()})

    def step(self, name: str) -> Report:
        """While it waits, this sees that the workers that cannot be replaced are alive."""
        [busy] = [worker for worker in self.workers if name in worker.stages]

        def watch() -> None:
            for worker in self.workers:
                if worker is not busy and not worker.is_replaceable:
                    worker.call("ping")

        busy.meanwhile = watch
        try:
            return super().step(name)
        finally:
            busy.meanwhile = lambda: None

    def ask(self, name: str, method: str, *arguments: Any) -> Any:
        self._current = (name,)
        return self.remotes[name].forward(method, *arguments)
