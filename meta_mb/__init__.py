"""Model-based and meta reinforcement learning.

Names are imported on first use, so that only training pays for loading TensorFlow.
"""

import os
from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports

# Keep the libraries quiet as they load. oneDNN announces itself whatever the log level, and
# compiled code does not use it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

if TYPE_CHECKING:
    from meta_mb.algos import ARS, ES, PPO, SAC, SVG, TRPO, VPG, Dreamer, EfficientZero
    from meta_mb.api.checking import check_env
    from meta_mb.api.collecting import collect
    from meta_mb.api.diagnosing import diagnose
    from meta_mb.api.evaluation import adapt, evaluate
    from meta_mb.api.loading import load_policy
    from meta_mb.api.playback import play
    from meta_mb.api.reporting import report
    from meta_mb.api.sweeping import sweep
    from meta_mb.api.training import resume, train
    from meta_mb.baselines import NeuralBaseline
    from meta_mb.core import Interrupted, MetaMBError, Method, RunError, Trajectories, UserError
    from meta_mb.dynamics import DynamicsEnsemble, RecurrentEnsemble
    from meta_mb.environments import Advised, Environment, RL2Inputs, Teacher
    from meta_mb.meta_algos import EMAML, TRPOMAML, VPGMAML, Adaptation, ProMP
    from meta_mb.planners import EfficientZeroPolicy, Planner
    from meta_mb.policies import (
        CategoricalMLPPolicy,
        DreamerPolicy,
        GaussianMLPPolicy,
        RecurrentPolicy,
    )
    from meta_mb.policies.trained import TrainedPolicy
    from meta_mb.runs import load_progress, plot
    from meta_mb.samplers import ModelSampler, SampleProcessor, Sampler
    from meta_mb.trainers import (
        A2CTrainer,
        ARSTrainer,
        CurriculumTrainer,
        DiCEMAMLTrainer,
        DreamerTrainer,
        EfficientZeroTrainer,
        EMAMLTrainer,
        ESTrainer,
        GAILTrainer,
        MAMLTrainer,
        MBARSTrainer,
        MBMPOTrainer,
        MBPOTrainer,
        MEPPOTrainer,
        METRPOTrainer,
        PETSTrainer,
        PPOTrainer,
        ProMPTrainer,
        RL2Trainer,
        RSTrainer,
        SACTrainer,
        SVGTrainer,
        Trainer,
        TRPOTrainer,
        VPGMAMLTrainer,
        VPGTrainer,
    )
    from meta_mb.trainers.callbacks import Progress

__all__ = [
    "ARS",
    "EMAML",
    "ES",
    "PPO",
    "SAC",
    "SVG",
    "TRPO",
    "TRPOMAML",
    "VPG",
    "VPGMAML",
    "A2CTrainer",
    "ARSTrainer",
    "Adaptation",
    "Advised",
    "CategoricalMLPPolicy",
    "CurriculumTrainer",
    "DiCEMAMLTrainer",
    "Dreamer",
    "DreamerPolicy",
    "DreamerTrainer",
    "DynamicsEnsemble",
    "EMAMLTrainer",
    "ESTrainer",
    "EfficientZero",
    "EfficientZeroPolicy",
    "EfficientZeroTrainer",
    "Environment",
    "GAILTrainer",
    "GaussianMLPPolicy",
    "Interrupted",
    "MAMLTrainer",
    "MBARSTrainer",
    "MBMPOTrainer",
    "MBPOTrainer",
    "MEPPOTrainer",
    "METRPOTrainer",
    "MetaMBError",
    "Method",
    "ModelSampler",
    "NeuralBaseline",
    "PETSTrainer",
    "PPOTrainer",
    "Planner",
    "ProMP",
    "ProMPTrainer",
    "Progress",
    "RL2Inputs",
    "RL2Trainer",
    "RSTrainer",
    "RecurrentEnsemble",
    "RecurrentPolicy",
    "RunError",
    "SACTrainer",
    "SVGTrainer",
    "SampleProcessor",
    "Sampler",
    "TRPOTrainer",
    "Teacher",
    "TrainedPolicy",
    "Trainer",
    "Trajectories",
    "UserError",
    "VPGMAMLTrainer",
    "VPGTrainer",
    "adapt",
    "check_env",
    "collect",
    "diagnose",
    "evaluate",
    "load_policy",
    "load_progress",
    "play",
    "plot",
    "report",
    "resume",
    "sweep",
    "train",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "api.training": ["train", "resume"],
        "api.evaluation": ["evaluate", "adapt"],
        "api.collecting": ["collect"],
        "api.loading": ["load_policy"],
        "api.checking": ["check_env"],
        "api.sweeping": ["sweep"],
        "api.reporting": ["report"],
        "policies.trained": ["TrainedPolicy"],
        "trainers.callbacks": ["Progress"],
        "api.diagnosing": ["diagnose"],
        "api.playback": ["play"],
        "runs": ["load_progress", "plot"],
        "core": ["Interrupted", "Method", "MetaMBError", "RunError", "Trajectories", "UserError"],
        "environments": ["Advised", "Environment", "RL2Inputs", "Teacher"],
        "policies": [
            "CategoricalMLPPolicy",
            "DreamerPolicy",
            "GaussianMLPPolicy",
            "RecurrentPolicy",
        ],
        "baselines": ["NeuralBaseline"],
        "dynamics": ["DynamicsEnsemble", "RecurrentEnsemble"],
        "planners": ["EfficientZeroPolicy", "Planner"],
        "samplers": ["ModelSampler", "SampleProcessor", "Sampler"],
        "algos": ["ARS", "ES", "PPO", "SAC", "SVG", "TRPO", "VPG", "Dreamer", "EfficientZero"],
        "meta_algos": ["Adaptation", "EMAML", "ProMP", "TRPOMAML", "VPGMAML"],
        "trainers": [
            "MBARSTrainer",
            "MBPOTrainer",
            "SVGTrainer",
            "PETSTrainer",
            "RSTrainer",
            "A2CTrainer",
            "ARSTrainer",
            "ESTrainer",
            "PPOTrainer",
            "SACTrainer",
            "TRPOTrainer",
            "VPGTrainer",
            "DiCEMAMLTrainer",
            "CurriculumTrainer",
            "GAILTrainer",
            "DreamerTrainer",
            "EfficientZeroTrainer",
            "EMAMLTrainer",
            "MAMLTrainer",
            "MBMPOTrainer",
            "MEPPOTrainer",
            "METRPOTrainer",
            "ProMPTrainer",
            "RL2Trainer",
            "Trainer",
            "VPGMAMLTrainer",
        ],
    },
)
