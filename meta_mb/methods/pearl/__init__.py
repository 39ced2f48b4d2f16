"""Probabilistic embeddings for actor-critic RL."""

from meta_mb.core import Method
from meta_mb.methods.pearl import config

PEARL_METHOD = Method(
    "SAC on a code of the task that is sampled from a learned posterior",
    f"{__name__}.trainer:PEARLTrainer",
    config.PEARLRunSettings,
    {"paper": config.PAPER},
    name="pearl",
    actions=("bounded",),
    images=False,
    policies={"pearl": f"{__name__}.policy:PEARLPolicy"},
)
METHODS = [PEARL_METHOD]
