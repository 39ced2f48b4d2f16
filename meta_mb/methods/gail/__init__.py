"""Generative adversarial imitation learning."""

from meta_mb.core import Method
from meta_mb.methods.gail import config

GAIL_METHOD = Method(
    "imitates demonstrations, with a discriminator's verdict as PPO's reward",
    f"{__name__}.trainer:GAILTrainer",
    config.GAILSettings,
    config.PRESETS | {"paper": config.PAPER},
    name="gail",
    needs="demonstrations: give --demos FILE, which `meta-mb collect` writes",
)
METHODS = [GAIL_METHOD]
