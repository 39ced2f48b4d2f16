"""The settings of where a run works: its hardware and its workers."""

from dataclasses import dataclass

from meta_mb.core.errors import UserError
from meta_mb.core.settings.schema import Section, setting


@dataclass(frozen=True)
class RobotSettings(Section):
    """What to do when the environment hangs or fails."""

    step_timeout: float | None = setting(None, "seconds after which step() has failed", above=0)
    reset_timeout: float | None = setting(None, "the same for reset() and for opening", above=0)
    close_timeout: float = setting(
        300.0, "the same for close(), in which a robot may park", above=0
    )
    reconnects: int = setting(
        3, "how often a lost copy is built again without a whole episode in between", least=0
    )
    reconnect_wait: float = setting(1.0, "seconds before each such try", least=0)


@dataclass(frozen=True)
class WorkerSettings(Section):
    """The workers of the executors `processes` and `ray`."""

    lockstep: bool = setting(False, "follow the inline schedule instead of running asynchronously")
    data_workers: int = setting(1, "workers that collect real steps", least=1)
    least_learning: float = setting(
        1.0, "data workers wait while the replay ratio is below this fraction of inline's", least=0
    )
    most_learning: float = setting(
        1.0, "the policy's learner waits while it is above this fraction", above=0
    )
    queue_size: int = setting(
        8, "batches on their way to a learner at which data workers wait", least=1
    )
    timeout: float = setting(300.0, "seconds after which a silent worker counts as lost", above=0)
    start_timeout: float = setting(
        600.0, "seconds in which a new worker may load and compile, however silently", above=0
    )
    restarts: int = setting(3, "how often a lost data worker or evaluator is replaced", least=0)
    threads: int | None = setting(
        None, "threads of a worker; none: half the cores, or all in lockstep", least=1
    )
    data_cpus: float = setting(0.25, "Ray CPUs of a data worker or the evaluator", least=0)
    data_resource: str | None = setting(None, "a custom Ray resource that their node must have")
    learner_cpus: float = setting(0.5, "Ray CPUs of each other worker", least=0)
    learner_gpus: float = setting(0.0, "Ray GPUs of each other worker", least=0)
    learner_resource: str | None = setting(None, "a custom Ray resource that their node must have")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.least_learning > self.most_learning:
            raise UserError(
                f"workers.least_learning ({self.least_learning}) is above workers.most_learning "
                f"({self.most_learning})"
            )
