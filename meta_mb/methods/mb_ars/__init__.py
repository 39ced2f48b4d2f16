"""Model-based random search."""

from meta_mb.core import Method
from meta_mb.methods.mb_ars import config

MB_ARS_METHOD = Method(
    "random search over a policy's weights, inside a dynamics ensemble",
    f"{__name__}.trainer:MBARSTrainer",
    config.MBARSSettings,
    config.PRESETS | {"paper": config.PAPER},
    name="mb-ars",
)
METHODS = [MB_ARS_METHOD]
