"""Stochastic value gradients."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import SMALL_MODEL
from meta_mb.methods.svg import config

SVG_METHOD = Method(
    "value gradients through one step of a model",
    f"{__name__}.trainer:SVGTrainer",
    config.SVGRunSettings,
    {"small": SMALL_MODEL, "paper": config.PAPER},
    name="svg",
    actions=("bounded",),
)
METHODS = [SVG_METHOD]
