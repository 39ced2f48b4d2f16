"""Meta-learning by gradient steps: MAML, ProMP and their variants."""

from meta_mb.core import Method, Recommendation
from meta_mb.methods.maml import config

PROMP_METHOD = Method(
    "MAML with clipped outer steps and a low-variance meta-gradient",
    f"{__name__}.trainer:ProMPTrainer",
    config.ProMPRunSettings,
    config.PROMP_PRESETS | {"paper": config.PROMP_PAPER},
    name="promp",
    recommendation=Recommendation(
        3, "this is a task family, and its policy adapts to each task", lambda spec: spec.is_family
    ),
)
MAML_METHOD = Method(
    "learns a policy that gradient steps adapt to a task; TRPO outer step",
    f"{__name__}.trainer:MAMLTrainer",
    config.MAMLSettings,
    config.MAML_PRESETS | {"paper": config.MAML_PAPER},
    name="maml",
)
EMAML_METHOD = Method(
    "MAML that also credits the exploration before adapting",
    f"{__name__}.trainer:EMAMLTrainer",
    config.MAMLSettings,
    config.MAML_PRESETS | {"paper": config.MAML_PAPER},
    name="emaml",
)
VPG_MAML_METHOD = Method(
    "MAML with a plain policy-gradient outer step",
    f"{__name__}.trainer:VPGMAMLTrainer",
    config.VPGMAMLSettings,
    config.VPG_PRESETS | {"paper": config.VPG_PAPER},
    name="vpg-maml",
)
DICE_MAML_METHOD = Method(
    "vpg-maml with DiCE's meta-gradient, or its low-variance form",
    f"{__name__}.trainer:DiCEMAMLTrainer",
    config.DiCEMAMLSettings,
    config.DICE_PRESETS | {"paper": config.VPG_PAPER},
    name="dice-maml",
)
METHODS = [PROMP_METHOD, MAML_METHOD, EMAML_METHOD, VPG_MAML_METHOD, DICE_MAML_METHOD]
