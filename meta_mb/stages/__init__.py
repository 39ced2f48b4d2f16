"""The stages that methods are made of. Collecting needs no TensorFlow."""

from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports
from meta_mb.stages.channels import ADAPTED, EPISODES, MODEL, POLICY
from meta_mb.stages.collect import CollectStage, MetaCollectStage

if TYPE_CHECKING:
    from meta_mb.stages.fit import FitStage
    from meta_mb.stages.improve import ImproveStage, MetaImproveStage

__all__ = [
    "ADAPTED",
    "EPISODES",
    "MODEL",
    "POLICY",
    "CollectStage",
    "FitStage",
    "ImproveStage",
    "MetaCollectStage",
    "MetaImproveStage",
]
__getattr__ = lazy_exports(
    __name__, {"fit": ["FitStage"], "improve": ["ImproveStage", "MetaImproveStage"]}
)
