"""Behaviour cloning."""

from meta_mb.core import Method
from meta_mb.methods.bc import config

BC_METHOD = Method(
    "behaviour cloning: imitates the actions in stored data",
    f"{__name__}.trainer:BCTrainer",
    config.BCSettings,
    {"paper": config.PAPER},
    name="bc",
    executors=("inline",),
    needs="--data PATH",
    offline=True,
    images=True,
)
METHODS = [BC_METHOD]
