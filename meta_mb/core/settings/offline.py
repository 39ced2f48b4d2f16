"""The settings of a whole run, for the methods that are made to learn from stored data."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core.settings.model_based import ModelReplaySettings
from meta_mb.core.settings.networks import ModelSettings
from meta_mb.core.settings.presets import Changes
from meta_mb.core.settings.runs import EvaluationSettings
from meta_mb.core.settings.sampling import ReplaySettings
from meta_mb.core.settings.schema import section, setting
from meta_mb.core.settings.step_limits import has_time_limit
from meta_mb.core.spec import EnvSpec

OFFLINE_FIT: Changes = {
    "buffer_size": 2_000_000,
    "recent_share": 0,
    "batch_size": 256,
    "epoch_steps": 400,
    "epoch_passes": 8,
    "max_epochs": 40,
    "patience": 10,
    "weight_decay": 0.01,
}
"""One long fit, where an online run makes many short ones."""


@dataclass(frozen=True)
class OfflineSettings(ModelReplaySettings):
    """Offline, a round of `sampling` stands for the updates that its steps would have earned."""

    offline: bool = setting(
        True, "learn from data alone; with init_from and an env, that is false unless it is given"
    )
    total_steps: int = setting(50_000, "updates to make; online, real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=5000, episodes=10)
    replay: ReplaySettings = section(ReplaySettings, capacity=2_000_000, warm_up=0)
    model: ModelSettings = section(ModelSettings, **OFFLINE_FIT)

    def situational(self) -> Iterator[Changes]:
        if self.offline:
            updates = (self.sampling.segment or 1) * self.replay.updates_per_step
            rounds = min(self.sampling.rounds, int(-(-self.total_steps // updates)))
            yield {
                "sampling": {"rounds": rounds, "segment": self.sampling.segment},
                "record": False,
            }
        else:
            short_fits = {"epoch_passes": None, "max_epochs": 2, "epoch_steps": 100}
            yield {"model": short_fits | {"recent_share": 0.2, "learning_rate": 5e-4}}
            yield {"sampling": {"segment": 250, "rounds": 4}} if self.env_instances != 1 else {}
        yield from super().situational()

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """The discount looks over a fifth of an episode that is short."""
        yield from super().for_episodes(spec)
        if has_time_limit(spec) and spec.horizon < 500:
            yield {"algo": {"discount": round(max(0.95, 1 - 5 / spec.horizon), 4)}}
