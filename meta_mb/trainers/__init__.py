"""The one training loop, and the trainers that compose components into its stages."""

from meta_mb.trainers.latent import DreamerTrainer, EfficientZeroTrainer
from meta_mb.trainers.meta import (
    DiCEMAMLTrainer,
    EMAMLTrainer,
    MAMLTrainer,
    MetaTrainer,
    ProMPTrainer,
    RL2Trainer,
    VPGMAMLTrainer,
)
from meta_mb.trainers.model_based import (
    MBARSTrainer,
    MBMPOTrainer,
    MEPPOTrainer,
    METRPOTrainer,
    ModelBasedTrainer,
)
from meta_mb.trainers.model_free import (
    A2CTrainer,
    ARSTrainer,
    ESTrainer,
    PPOTrainer,
    SACTrainer,
    TRPOTrainer,
    VPGTrainer,
)
from meta_mb.trainers.model_replay import MBPOTrainer, SVGTrainer
from meta_mb.trainers.planning import PETSTrainer, RSTrainer
from meta_mb.trainers.taught import CurriculumTrainer, GAILTrainer
from meta_mb.trainers.trainer import Trainer

__all__ = [
    "A2CTrainer",
    "ARSTrainer",
    "CurriculumTrainer",
    "DiCEMAMLTrainer",
    "DreamerTrainer",
    "EMAMLTrainer",
    "ESTrainer",
    "EfficientZeroTrainer",
    "GAILTrainer",
    "MAMLTrainer",
    "MBARSTrainer",
    "MBMPOTrainer",
    "MBPOTrainer",
    "MEPPOTrainer",
    "METRPOTrainer",
    "MetaTrainer",
    "ModelBasedTrainer",
    "PETSTrainer",
    "PPOTrainer",
    "ProMPTrainer",
    "RL2Trainer",
    "RSTrainer",
    "SACTrainer",
    "SVGTrainer",
    "TRPOTrainer",
    "Trainer",
    "VPGMAMLTrainer",
    "VPGTrainer",
]
