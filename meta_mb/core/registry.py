"""The methods, by name. Trainers are named by string, so that listing them loads nothing."""

import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meta_mb.core import settings
from meta_mb.core.errors import UserError, describe, suggest
from meta_mb.core.settings import RunSettings, presets, published
from meta_mb.core.settings.presets import Presets, suited_preset
from meta_mb.core.spec import EnvSpec


@dataclass(frozen=True)
class Method:
    """A method that `train` can run.

    Attributes:
        summary: One line for `meta-mb list`.
        trainer: The `Trainer` subclass, as `module:name`.
        settings: The class of its settings.
        presets: Named changes to those settings' defaults; one is called `default`.
    """

    summary: str
    trainer: str
    settings: type[RunSettings]
    presets: Presets = field(default_factory=lambda: {"default": {}})

    def defaults(
        self, spec: EnvSpec, preset: str | None = None, env_id: str | None = None
    ) -> RunSettings:
        """The settings of a preset; if none is named, of the one that suits the environment."""
        name = preset or suited_preset(self.presets, spec, env_id)
        return self.settings().merged(self.preset(name)).as_defaults()

    def preset(self, name: str) -> Mapping[str, Any]:
        if not isinstance(name, str) or name not in self.presets:
            raise UserError(f"there is no preset {name}; choose from {', '.join(self.presets)}")
        return self.presets[name]


METHODS = {
    "mbmpo": Method(
        "meta-learns a policy over the members of a dynamics ensemble",
        "meta_mb.trainers:MBMPOTrainer",
        settings.MBMPOSettings,
        {**presets.MODEL_BASED_TRPO, "paper": published.MBMPO},
    ),
    "metrpo": Method(
        "TRPO inside a dynamics ensemble",
        "meta_mb.trainers:METRPOTrainer",
        settings.METRPOSettings,
        {**presets.MODEL_BASED_TRPO, "paper": published.METRPO},
    ),
    "meppo": Method(
        "PPO inside a dynamics ensemble",
        "meta_mb.trainers:MEPPOTrainer",
        settings.MEPPOSettings,
        {**presets.MODEL_BASED_PPO, "paper": published.MEPPO},
    ),
    "mb-ars": Method(
        "random search over a policy's weights, inside a dynamics ensemble",
        "meta_mb.trainers:MBARSTrainer",
        settings.MBARSSettings,
        {**presets.MB_ARS, "paper": published.MB_ARS},
    ),
    "mbpo": Method(
        "SAC on short rollouts that branch from real states",
        "meta_mb.trainers:MBPOTrainer",
        settings.MBPOSettings,
        {**presets.MBPO, "paper": published.MBPO},
    ),
    "svg": Method(
        "value gradients through one step of a model",
        "meta_mb.trainers:SVGTrainer",
        settings.SVGRunSettings,
        {**presets.SMALL_MODEL, "paper": published.SVG},
    ),
    "pets": Method(
        "plans each action by CEM or MPPI in a probabilistic ensemble",
        "meta_mb.trainers:PETSTrainer",
        settings.PETSSettings,
        {**presets.SMALL_MODEL, "paper": published.PETS},
    ),
    "rs": Method(
        "plans each action by random shooting",
        "meta_mb.trainers:RSTrainer",
        settings.RSSettings,
        {**presets.SMALL_MODEL, "paper": published.RS},
    ),
    "promp": Method(
        "MAML with clipped outer steps and a low-variance meta-gradient",
        "meta_mb.trainers:ProMPTrainer",
        settings.ProMPRunSettings,
        {**presets.PROMP, "paper": published.PROMP},
    ),
    "maml": Method(
        "learns a policy that gradient steps adapt to a task; TRPO outer step",
        "meta_mb.trainers:MAMLTrainer",
        settings.MAMLSettings,
        {**presets.MAML, "paper": published.MAML},
    ),
    "emaml": Method(
        "MAML that also credits the exploration before adapting",
        "meta_mb.trainers:EMAMLTrainer",
        settings.MAMLSettings,
        {**presets.MAML, "paper": published.MAML},
    ),
    "vpg-maml": Method(
        "MAML with a plain policy-gradient outer step",
        "meta_mb.trainers:VPGMAMLTrainer",
        settings.VPGMAMLSettings,
        {**presets.VPG_MAML, "paper": published.VPG_MAML},
    ),
    "dice-maml": Method(
        "vpg-maml with DiCE's meta-gradient, or its low-variance form",
        "meta_mb.trainers:DiCEMAMLTrainer",
        settings.DiCEMAMLSettings,
        {**presets.DICE_MAML, "paper": published.VPG_MAML},
    ),
    "rl2": Method(
        "a recurrent policy that adapts to a task by remembering",
        "meta_mb.trainers:RL2Trainer",
        settings.RL2Settings,
        {**presets.RL2, "paper": published.RL2},
    ),
    "vpg": Method(
        "the plain policy gradient",
        "meta_mb.trainers:VPGTrainer",
        settings.VPGRunSettings,
        {"default": {}, "paper": published.VPG},
    ),
    "trpo": Method(
        "natural-gradient steps within a KL limit",
        "meta_mb.trainers:TRPOTrainer",
        settings.TRPORunSettings,
        {"default": {}, "paper": published.TRPO},
    ),
    "ppo": Method(
        "clipped policy-gradient steps on minibatches",
        "meta_mb.trainers:PPOTrainer",
        settings.PPORunSettings,
        {"default": {}, "paper": published.PPO},
    ),
    "a2c": Method(
        "actor-critic steps on short segments",
        "meta_mb.trainers:A2CTrainer",
        settings.A2CSettings,
        {"default": {}, "paper": published.A2C},
    ),
    "sac": Method(
        "off-policy actor-critic that also maximises entropy",
        "meta_mb.trainers:SACTrainer",
        settings.SACRunSettings,
        {"default": {}, "paper": published.SAC},
    ),
    "ars": Method(
        "random search over a policy's weights",
        "meta_mb.trainers:ARSTrainer",
        settings.ARSRunSettings,
        {**presets.ARS, "paper": published.ARS},
    ),
    "es": Method(
        "evolution strategies with rank-shaped returns",
        "meta_mb.trainers:ESTrainer",
        settings.ESRunSettings,
        {**presets.ES, "paper": published.ES},
    ),
    "curriculum": Method(
        "recurrent PPO over levels, with a teacher's advice and a student that gets none",
        "meta_mb.trainers:CurriculumTrainer",
        settings.CurriculumSettings,
        {"default": {}, "paper": published.CURRICULUM},
    ),
    "gail": Method(
        "imitates demonstrations, with a discriminator's verdict as PPO's reward",
        "meta_mb.trainers:GAILTrainer",
        settings.GAILSettings,
        {"default": {}, "paper": published.GAIL},
    ),
    "efficientzero": Method(
        "tree search in a latent model, whose results train it",
        "meta_mb.trainers:EfficientZeroTrainer",
        settings.EfficientZeroSettings,
        {**presets.EFFICIENTZERO, "paper": published.EFFICIENTZERO},
    ),
    "dreamer": Method(
        "an actor and a critic inside a recurrent latent model, from states or images",
        "meta_mb.trainers:DreamerTrainer",
        settings.DreamerSettings,
        {**presets.DREAMER, "paper": published.DREAMER},
    ),
}


def find_method(name: str) -> Method:
    """One of `METHODS`, or a user's own `Method` named as `module:name`."""
    if name in METHODS:
        return METHODS[name]
    if ":" not in name:
        raise UserError(
            f"there is no method {name}.{suggest(name, METHODS)} "
            f"Choose from {', '.join(METHODS)}, or name your own as module:name."
        )
    method = import_object(name)
    if not isinstance(method, Method):
        raise UserError(f"{name} must be a meta_mb.Method, not a {type(method).__name__}")
    return method


def import_module(name: str) -> Any:
    """Import a module that the user named. The current folder is searched too."""
    if name.endswith(".py"):
        raise UserError(f"name the module {name} without its ending, as {name[:-3]}")
    try:
        # Only if need be: libraries try optional imports, which a stranger's folder could answer.
        top = name.partition(".")[0]
        is_found = top in sys.modules or getattr(importlib.util.find_spec(top), "origin", None)
        if not is_found and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return importlib.import_module(name)
    except Exception as error:
        raise UserError(f"cannot import the module {name}: {describe(error)}") from error


def import_object(path: str) -> Any:
    """The object named as `module:name`."""
    module_name, _, name = path.partition(":")
    module = import_module(module_name)
    if not hasattr(module, name):
        raise UserError(f"the module {module_name} has no {name}.{suggest(name, dir(module))}")
    return getattr(module, name)
