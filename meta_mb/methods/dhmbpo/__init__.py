"""Double-horizon model-based policy optimisation."""

from meta_mb.core import Method, Recommendation
from meta_mb.methods.dhmbpo import config

DHMBPO_METHOD = Method(
    "value gradients through an ensemble, from states that the policy reaches in it",
    f"{__name__}.trainer:DHMBPOTrainer",
    config.DHMBPORunSettings,
    {"small": {}, "paper": config.PAPER},
    name="dhmbpo",
    choose_preset=lambda spec, env_id: "small",
    actions=("bounded",),
    recommendation=Recommendation(
        2, "it learns a model, and so needs few real steps. Where steps are cheap, ppo is quicker"
    ),
)
META_DHMBPO_METHOD = Method(
    "dhmbpo with a context encoder, whose policy infers its task as it acts",
    f"{__name__}.meta_trainer:MetaDHMBPOTrainer",
    config.MetaDHMBPOSettings,
    {"small": {}, "paper": config.PAPER},
    name="meta-dhmbpo",
    choose_preset=lambda spec, env_id: "small",
    actions=("bounded",),
    recommendation=Recommendation(
        4,
        "this is a task family, and its policy infers each task within an episode",
        lambda spec: spec.is_family,
    ),
)
METHODS = [DHMBPO_METHOD, META_DHMBPO_METHOD]
