"""Meta-learning by gradient steps: MAML, ProMP and their variants."""

from meta_mb.core import Method
from meta_mb.methods.maml import config

PROMP = Method(
    "MAML with clipped outer steps and a low-variance meta-gradient",
    f"{__name__}.trainer:ProMPTrainer",
    config.ProMPRunSettings,
    config.PROMP_PRESETS | {"paper": config.PROMP_PAPER},
    name="promp",
)
MAML = Method(
    "learns a policy that gradient steps adapt to a task; TRPO outer step",
    f"{__name__}.trainer:MAMLTrainer",
    config.MAMLSettings,
    config.MAML_PRESETS | {"paper": config.MAML_PAPER},
    name="maml",
)
E_MAML = Method(
    "MAML that also credits the exploration before adapting",
    f"{__name__}.trainer:EMAMLTrainer",
    config.MAMLSettings,
    config.MAML_PRESETS | {"paper": config.MAML_PAPER},
    name="emaml",
)
VPG_MAML = Method(
    "MAML with a plain policy-gradient outer step",
    f"{__name__}.trainer:VPGMAMLTrainer",
    config.VPGMAMLSettings,
    config.VPG_PRESETS | {"paper": config.VPG_PAPER},
    name="vpg-maml",
)
DICE_MAML = Method(
    "vpg-maml with DiCE's meta-gradient, or its low-variance form",
    f"{__name__}.trainer:DiCEMAMLTrainer",
    config.DiCEMAMLSettings,
    config.DICE_PRESETS | {"paper": config.VPG_PAPER},
    name="dice-maml",
)
METHODS = [PROMP, MAML, E_MAML, VPG_MAML, DICE_MAML]
