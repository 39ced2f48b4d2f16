"""RL²."""

from meta_mb.core import Method
from meta_mb.methods.rl2 import config

RL2_METHOD = Method(
    "a recurrent policy that adapts to a task by remembering",
    f"{__name__}.trainer:RL2Trainer",
    config.RL2Settings,
    config.PRESETS | {"paper": config.PAPER},
    name="rl2",
)
METHODS = [RL2_METHOD]
