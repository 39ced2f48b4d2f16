"""Revisited behaviour-regularised actor-critic."""

from meta_mb.core import Method
from meta_mb.methods.rebrac import config

REBRAC_METHOD = Method(
    "offline TD3 whose actor and critics are held near the data's actions",
    f"{__name__}.trainer:ReBRACTrainer",
    config.ReBRACRunSettings,
    {"paper": config.PAPER},
    name="rebrac",
    actions=("bounded",),
    needs="--data PATH",
    offline=True,
)
METHODS = [REBRAC_METHOD]
