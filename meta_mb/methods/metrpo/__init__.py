"""Policy gradients inside a dynamics ensemble."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import MODEL_BASED_TRPO, SMALL_MODEL_BASED
from meta_mb.methods.metrpo import config

METRPO_METHOD = Method(
    "TRPO inside a dynamics ensemble",
    f"{__name__}.trainer:METRPOTrainer",
    config.METRPOSettings,
    {**MODEL_BASED_TRPO, "paper": config.METRPO_PAPER},
    name="metrpo",
)
MEPPO_METHOD = Method(
    "PPO inside a dynamics ensemble",
    f"{__name__}.trainer:MEPPOTrainer",
    config.MEPPOSettings,
    {"small": SMALL_MODEL_BASED, "paper": config.MEPPO_PAPER},
    name="meppo",
)
METHODS = [METRPO_METHOD, MEPPO_METHOD]
