"""MB-MPO."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import MODEL_BASED_TRPO
from meta_mb.methods.mbmpo import config

MBMPO_METHOD = Method(
    "meta-learns a policy over the members of a dynamics ensemble",
    f"{__name__}.trainer:MBMPOTrainer",
    config.MBMPOSettings,
    {**MODEL_BASED_TRPO, "paper": config.PAPER},
    name="mbmpo",
)
METHODS = [MBMPO_METHOD]
