"""On-policy, model-free policy gradients."""

from meta_mb.core import Method, Recommendation
from meta_mb.core.settings import PPORunSettings
from meta_mb.core.settings.presets import ATARI
from meta_mb.methods.policy_gradient import config

VPG_METHOD = Method(
    "the plain policy gradient",
    f"{__name__}.trainer:VPGTrainer",
    config.VPGRunSettings,
    {"paper": config.VPG_PAPER},
    name="vpg",
)
TRPO_METHOD = Method(
    "natural-gradient steps within a KL limit",
    f"{__name__}.trainer:TRPOTrainer",
    config.TRPORunSettings,
    {"paper": config.TRPO_PAPER},
    name="trpo",
)
PPO_METHOD = Method(
    "clipped policy-gradient steps on minibatches",
    f"{__name__}.trainer:PPOTrainer",
    PPORunSettings,
    {"atari": config.PPO_ATARI, "paper": config.PPO_PAPER},
    name="ppo",
    recommendation=Recommendation(1, "it takes the least time, and any action space"),
)
A2C_METHOD = Method(
    "actor-critic steps on short segments",
    f"{__name__}.trainer:A2CTrainer",
    config.A2CSettings,
    {"atari": ATARI | {"policy": {"encoder": "nature"}}, "paper": config.A2C_PAPER},
    name="a2c",
)
METHODS = [VPG_METHOD, TRPO_METHOD, PPO_METHOD, A2C_METHOD]
