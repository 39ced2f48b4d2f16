"""EfficientZero V2, and MuZero."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import preset_by_pace
from meta_mb.methods.efficientzero import config

EFFICIENTZERO_METHOD = Method(
    "tree search (MCTS) in a latent model, whose results train it",
    f"{__name__}.trainer:EfficientZeroTrainer",
    config.EfficientZeroSettings,
    config.PRESETS | {"paper": config.PAPER},
    name="efficientzero",
    choose_preset=preset_by_pace,
    actions=("bounded", "discrete"),
    policies={"efficientzero": f"{__name__}.policy:EfficientZeroPolicy"},
)
MUZERO_METHOD = Method(
    "efficientzero with plain MCTS (PUCT), and no consistency loss",
    f"{__name__}.trainer:MuZeroTrainer",
    config.MuZeroSettings,
    config.MUZERO_PRESETS | {"paper": config.MUZERO_PAPER},
    name="muzero",
    choose_preset=preset_by_pace,
    actions=("bounded", "discrete"),
    policies=EFFICIENTZERO_METHOD.policies,
)
METHODS = [EFFICIENTZERO_METHOD, MUZERO_METHOD]
