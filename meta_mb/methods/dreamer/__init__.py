"""DreamerV3."""

from meta_mb.core import Method, Recommendation
from meta_mb.methods.dreamer import config

DREAMER_METHOD = Method(
    "an actor and a critic inside a recurrent latent model, from states or images",
    f"{__name__}.trainer:DreamerTrainer",
    config.DreamerSettings,
    config.PRESETS | {"paper": config.PAPER},
    name="dreamer",
    choose_preset=config.choose_preset,
    actions=("bounded", "discrete"),
    policies={"dreamer": f"{__name__}.policy:DreamerPolicy"},
    recommendation=Recommendation(5, "it learns a model of the images", config.has_images),
)
METHODS = [DREAMER_METHOD]
