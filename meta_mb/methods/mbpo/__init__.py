"""Model-based policy optimisation, online and offline."""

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
MOPO_METHOD = Method(
    "offline MBPO whose imagined rewards lose the model's uncertainty",
    f"{__name__}.mopo:MOPOTrainer",
    config.MOPOSettings,
    {"paper": config.MOPO_PAPER},
    name="mopo",
    actions=("bounded",),
    needs="--data PATH",
    offline=True,
)
METHODS = [MBPO_METHOD, MOPO_METHOD]
