"""The one training loop, and the trainers that compose components into its stages."""

from meta_mb.trainers.model_based import (
    MBMPOTrainer,
    MEPPOTrainer,
    METRPOTrainer,
    ModelBasedTrainer,
)
from meta_mb.trainers.trainer import Trainer

__all__ = ["MBMPOTrainer", "MEPPOTrainer", "METRPOTrainer", "ModelBasedTrainer", "Trainer"]
