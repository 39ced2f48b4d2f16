"""The stages that methods are made of. Those that only act import no TensorFlow."""

from typing import TYPE_CHECKING

from meta_mb.core.lazy import lazy_exports
from meta_mb.stages.act import ActStage, LatentActStage, TracedActStage
from meta_mb.stages.channels import ADAPTED, EPISODES, MODEL, POLICY
from meta_mb.stages.collect import CollectStage, MetaCollectStage
from meta_mb.stages.evaluate import EvaluateStage
from meta_mb.stages.meta_test import GradientTest, MemoryTest, MetaTest, PlainTest

if TYPE_CHECKING:
    from meta_mb.stages.curriculum import CurriculumStage
    from meta_mb.stages.fit import FitStage, PlannerFitStage
    from meta_mb.stages.imitation import ImitationStage
    from meta_mb.stages.improve import (
        GradientImproveStage,
        ImproveStage,
        MetaImproveStage,
        SearchImproveStage,
    )
    from meta_mb.stages.meta_train import MAMLStage, RL2Stage
    from meta_mb.stages.model_replay import BranchStage, ValueGradientStage
    from meta_mb.stages.off_policy import ReplayStage
    from meta_mb.stages.on_policy import OnPolicyStage, PolicyGradientStage, SearchStage
    from meta_mb.stages.sequences import SequenceStage

__all__ = [
    "ADAPTED",
    "EPISODES",
    "MODEL",
    "POLICY",
    "ActStage",
    "BranchStage",
    "CollectStage",
    "CurriculumStage",
    "EvaluateStage",
    "FitStage",
    "GradientImproveStage",
    "GradientTest",
    "ImitationStage",
    "ImproveStage",
    "LatentActStage",
    "MAMLStage",
    "MemoryTest",
    "MetaCollectStage",
    "MetaImproveStage",
    "MetaTest",
    "OnPolicyStage",
    "PlainTest",
    "PlannerFitStage",
    "PolicyGradientStage",
    "RL2Stage",
    "ReplayStage",
    "SearchImproveStage",
    "SearchStage",
    "SequenceStage",
    "TracedActStage",
    "ValueGradientStage",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "curriculum": ["CurriculumStage"],
        "sequences": ["SequenceStage"],
        "imitation": ["ImitationStage"],
        "fit": ["FitStage", "PlannerFitStage"],
        "improve": [
            "ImproveStage",
            "GradientImproveStage",
            "MetaImproveStage",
            "SearchImproveStage",
        ],
        "model_replay": ["BranchStage", "ValueGradientStage"],
        "meta_train": ["MAMLStage", "RL2Stage"],
        "off_policy": ["ReplayStage"],
        "on_policy": ["OnPolicyStage", "PolicyGradientStage", "SearchStage"],
    },
)
