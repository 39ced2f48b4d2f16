"""Augmented random search and evolution strategies."""

from meta_mb.core import Method
from meta_mb.core.settings.presets import preset_by_size_and_length
from meta_mb.methods.random_search import config

ARS_METHOD = Method(
    "random search over a policy's weights",
    f"{__name__}.trainer:ARSTrainer",
    config.ARSRunSettings,
    config.ARS_PRESETS | {"paper": config.ARS_PAPER},
    name="ars",
    choose_preset=preset_by_size_and_length,
)
ES_METHOD = Method(
    "evolution strategies with rank-shaped returns",
    f"{__name__}.trainer:ESTrainer",
    config.ESRunSettings,
    config.ES_PRESETS | {"paper": config.ES_PAPER},
    name="es",
    choose_preset=preset_by_size_and_length,
)
METHODS = [ARS_METHOD, ES_METHOD]
