"""The hyperparameters and presets of ARS and ES."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    ARSSettings,
    EvaluationSettings,
    PolicyRunSettings,
    PolicySettings,
    SearchSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import Changes


@dataclass(frozen=True)
class ESSettings(SearchSettings):
    """The update of evolution strategies. The step size is Adam's learning rate."""

    weight_decay: float = setting(0.005, "weight of the L2 penalty", least=0)


@dataclass(frozen=True)
class SearchRunSettings(PolicyRunSettings):
    """Try perturbed copies of a deterministic policy, and move towards the better ones."""

    steps_held = "algo.directions algo.episodes horizon"

    total_steps: int = step_budget(2_000_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=200_000)
    algo: SearchSettings = section(SearchSettings)

    def fresh_episodes(self) -> int:
        return 2 * self.algo.directions * self.algo.episodes


@dataclass(frozen=True)
class ARSRunSettings(SearchRunSettings):
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(),
        stochastic=False,
        output_scale=0,
        observation_scaling="running",
    )
    algo: ARSSettings = section(ARSSettings)


@dataclass(frozen=True)
class ESRunSettings(SearchRunSettings):
    policy: PolicySettings = section(
        PolicySettings, hidden_sizes=(32,), stochastic=False, observation_scaling="running"
    )
    algo: ESSettings = section(ESSettings, directions=20, noise=0.05)


# Small tasks are often not linear, and gain more from many steps than from exact ones.
_SMALL_SEARCH = {"policy": {"hidden_sizes": (16,), "activation": "relu", "output_scale": 1}}
# A short episode's return depends much on its start, so a step needs more directions.
_SHORT_SEARCH = {"policy": _SMALL_SEARCH["policy"] | {"output_scale": 0.1}}
ARS_PRESETS: Changes = {
    "small": _SMALL_SEARCH
    | {"algo": {"directions": 4, "top_share": 0.25, "noise": 0.1, "step_size": 0.03}},
    "short": _SHORT_SEARCH | {"algo": {"top_share": 1, "noise": 0.05}},
}
ES_PRESETS: Changes = {
    "small": _SMALL_SEARCH | {"algo": {"directions": 4, "noise": 0.1}},
    "short": _SHORT_SEARCH | {"algo": {"directions": 8, "noise": 0.1, "step_size": 0.01}},
}

ARS_PAPER: Changes = {
    "total_steps": 12_000_000,
    "policy": {"hidden_sizes": (), "observation_scaling": "running"},
    "algo": {"step_size": 0.02, "noise": 0.03, "directions": 32, "top_share": 0.125},
}

ES_PAPER: Changes = {
    "total_steps": 100_000_000,
    "policy": {"hidden_sizes": (64, 64), "observation_scaling": "running"},
    "algo": {"directions": 500, "noise": 0.02, "step_size": 0.01},
}
