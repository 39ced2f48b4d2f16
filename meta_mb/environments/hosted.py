"""An environment that lives in a worker, and its stand-in in the run's own process."""

from functools import partial
from typing import Any

from meta_mb.core import EnvSpec
from meta_mb.core.children import tell
from meta_mb.core.settings import RunSettings
from meta_mb.core.trajectories import Steps
from meta_mb.environments.environment import Environment
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.portable import Portable
from meta_mb.environments.step_recorder import StepRecorder
from meta_mb.environments.variations import Variation

_hosted: list[Environment] = []  # in a worker: its one environment, once that is built


class HostedEnvironment(Environment):
    """Has no copies. In whatever worker it is sent to, it arrives as that worker's environment."""

    def __init__(self, source: str | EnvFactory, settings: RunSettings) -> None:
        self.source, self.kwargs, self.max_instances = (
            source,
            settings.env_kwargs,
            settings.env_instances,
        )
        self.processes, self.real_time, self.robot = (
            settings.env_processes,
            settings.real_time,
            settings.robot,
        )
        self.variation = Variation(
            settings.randomize, settings.num_levels, None, settings.preprocessing
        )
        self._limits = {"action_low": settings.action_low, "action_high": settings.action_high}
        self._prior_settings = {"prior": settings.prior, "prior_bound": settings.prior_bound}
        self.recorder = StepRecorder()  # only its sink is used, for what the workers record
        records = settings.record or (
            self.max_instances == 1 and "record" not in settings.explicit()
        )
        own = self.max_instances and self.max_instances // settings.workers.data_workers
        self._recipe = (
            Portable(source, with_code=settings.ray_address is not None),
            settings.merged(
                {"env_instances": own, "workers": {"data_workers": 1}, "record": records}
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _host, (*self._recipe, self.spec.history if hasattr(self, "spec") else 0)

    def as_chosen(self, steps: Steps) -> Steps:
        if self.prior is None and self._prior_settings["prior"]:
            self._use_prior(*self._prior_settings.values())
        return super().as_chosen(steps)

    def family(self) -> Any:
        """The worker's stage makes this check."""

    def close(self) -> None:
        """Each worker closes its own."""


def _host(source: str | EnvFactory, settings: RunSettings, history: int) -> Environment:
    if not _hosted:
        _hosted.append(env := Environment.of(source, settings))
        env.recorder.sink, env.heartbeat = tell if settings.record else None, partial(tell, None)
    _hosted[0].use_history(history)
    return _hosted[0]


def describe_hosted(env: Environment) -> EnvSpec:
    return env.spec


def close_hosted() -> None:
    while _hosted:
        _hosted.pop().close()
