"""The hyperparameters and presets of random search inside a model."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    ARSSettings,
    ImproveSettings,
    ModelBasedSettings,
    ModelSettings,
    PolicySettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import FROM_RESETS, PLAIN_MODEL, SMALL_MODEL_BASED, Changes


@dataclass(frozen=True)
class SearchImproveSettings(ImproveSettings):
    """Steps of random search inside the model."""

    disagreement_weight: float = setting(
        0.0, "penalty on the standard deviation of the members' rewards", least=0
    )


@dataclass(frozen=True)
class MBARSSettings(ModelBasedSettings):
    steps_held = "algo.directions algo.episodes horizon"

    total_steps: int = step_budget(50_000)
    policy: PolicySettings = section(
        PolicySettings, hidden_sizes=(32,), std="constant", init_log_std=-1.2, output_scale=0.1
    )
    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64))
    improve: SearchImproveSettings = section(SearchImproveSettings, steps=20, rivals=0)
    algo: ARSSettings = section(ARSSettings, episodes=2)


PRESETS: Changes = {
    "small": {x: SMALL_MODEL_BASED[x] for x in ("collect", "model")}
    | {"improve": {"recent_start_share": 0.5}},
}

PAPER: Changes = {
    "policy": {"hidden_sizes": (64, 64), "output_scale": 0, "observation_scaling": "none"},
    "collect": {"episodes": 5},
    "model": PLAIN_MODEL | {"hidden_sizes": (500,) * 3},
    "improve": {"steps": 20} | FROM_RESETS,
    "algo": {"directions": 4, "top_share": 1, "episodes": 1, "step_size": 0.001, "noise": 0.03},
}
