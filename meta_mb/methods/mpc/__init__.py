"""Model-predictive control."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import SMALL_MODEL, preset_by_size_and_length
from meta_mb.methods.mpc import config

PETS_METHOD = Method(
    "plans each action by CEM or MPPI in a probabilistic ensemble",
    f"{__name__}.trainer:PETSTrainer",
    config.PETSSettings,
    {"small": SMALL_MODEL, "paper": config.PETS_PAPER},
    name="pets",
    actions=("bounded",),
    offline=True,
)
RS_METHOD = Method(
    "plans each action by random shooting",
    f"{__name__}.trainer:RSTrainer",
    config.RSSettings,
    {"small": SMALL_MODEL, "short": config.RS_SHORT, "paper": config.RS_PAPER},
    name="rs",
    choose_preset=preset_by_size_and_length,
    actions=("bounded", "discrete"),
    offline=True,
)
METHODS = [PETS_METHOD, RS_METHOD]
