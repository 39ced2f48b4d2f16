"""Model-based policy optimisation."""

from meta_mb.core import Method
from meta_mb.methods.mbpo import config

MBPO_METHOD = Method(
    "SAC on short rollouts that branch from real states",
    f"{__name__}.trainer:MBPOTrainer",
    config.MBPOSettings,
    config.PRESETS | {"paper": config.PAPER},
    name="mbpo",
    actions=("bounded",),
)
METHODS = [MBPO_METHOD]
