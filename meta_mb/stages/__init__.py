"""The stages that methods are made of. Collecting and meta-testing import no TensorFlow."""

from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports
from meta_mb.stages.channels import ADAPTED, EPISODES, MODEL, POLICY
from meta_mb.stages.collect import CollectStage, MetaCollectStage
from meta_mb.stages.meta_test import GradientTest, MemoryTest, MetaTest

if TYPE_CHECKING:
    from meta_mb.stages.fit import FitStage
    from meta_mb.stages.improve import ImproveStage, MetaImproveStage
    from meta_mb.stages.on_policy import MAMLStage, OnPolicyStage, RL2Stage

__all__ = [
    "ADAPTED",
    "EPISODES",
    "MODEL",
    "POLICY",
    "CollectStage",
    "FitStage",
    "GradientTest",
    "ImproveStage",
    "MAMLStage",
    "MemoryTest",
    "MetaCollectStage",
    "MetaImproveStage",
    "MetaTest",
    "OnPolicyStage",
    "RL2Stage",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "fit": ["FitStage"],
        "improve": ["ImproveStage", "MetaImproveStage"],
        "on_policy": ["MAMLStage", "OnPolicyStage", "RL2Stage"],
    },
)
