"""The one training loop, and the trainers that compose components into its stages."""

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
    MBMPOTrainer,
    MEPPOTrainer,
    METRPOTrainer,
    ModelBasedTrainer,
)
from meta_mb.trainers.trainer import Trainer

__all__ = [
    "DiCEMAMLTrainer",
    "EMAMLTrainer",
    "MAMLTrainer",
    "MBMPOTrainer",
    "MEPPOTrainer",
    "METRPOTrainer",
    "MetaTrainer",
    "ModelBasedTrainer",
    "ProMPTrainer",
    "RL2Trainer",
    "Trainer",
    "VPGMAMLTrainer",
]
