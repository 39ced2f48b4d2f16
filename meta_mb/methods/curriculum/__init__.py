"""Curriculum learning with advice and policy distillation."""

from meta_mb.core import Method
from meta_mb.methods.curriculum import config

CURRICULUM_METHOD = Method(
    "recurrent PPO over levels, with a teacher's advice and a student that gets none",
    f"{__name__}.trainer:CurriculumTrainer",
    config.CurriculumSettings,
    {"paper": config.PAPER},
    name="curriculum",
    actions=("bounded", "unbounded", "discrete"),
    policies={"advised": f"{__name__}.policy:AdvisedPolicy"},
    needs="levels (--curriculum.levels) or a teacher (--advice.teacher), unless the environment "
    "has its own; without either it is recurrent PPO",
)
METHODS = [CURRICULUM_METHOD]
