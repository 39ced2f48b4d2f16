"""The hyperparameters and presets of MAML and its variants."""

from dataclasses import dataclass
from typing import Any

from meta_mb.core.settings import (
    AdaptationSettings,
    AdvantageSettings,
    ClipSettings,
    EvaluationSettings,
    PolicyRunSettings,
    PolicySettings,
    Section,
    SurrogateSettings,
    TRPOMAMLSettings,
    VPGSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import (
    GLOROT_POLICY,
    TRUST_REGION,
    WHOLE_RETURNS,
    Changes,
    amended,
)


@dataclass(frozen=True)
class TaskSettings(Section):
    """The real episodes of an iteration, in a task family."""

    count: int = setting(6, "tasks in an iteration", least=1)
    episodes: int = setting(10, "episodes of a task for the outer step", least=1)


@dataclass(frozen=True)
class ProMPSettings(ClipSettings):
    """The clipped update through the adaptation, with a penalty on moving the policy before it."""

    inner_kl_weight: float = setting(5e-4, "weight of that penalty, or its first value", least=0)
    inner_kl_target: float | None = setting(
        None, "if set, the weight is doubled or halved to keep InnerKL near this", above=0
    )


@dataclass(frozen=True)
class GradientMetaSettings(PolicyRunSettings):
    """Learn a policy that gradient steps adapt to each task of a family."""

    steps_held = (
        "tasks.count tasks.episodes horizon, "
        "tasks.count adaptation.rollouts adaptation.steps horizon"
    )
    is_slow_to_score = True

    total_steps: int = step_budget(3_000_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=1_000_000)
    tasks: TaskSettings = section(TaskSettings)
    adaptation: AdaptationSettings = section(AdaptationSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)
    algo: SurrogateSettings = section(SurrogateSettings)

    def fresh_episodes(self) -> int:
        inner = self.adaptation.steps * (self.adaptation.rollouts or self.tasks.episodes)
        return self.tasks.count * (self.tasks.episodes + inner)


@dataclass(frozen=True)
class MAMLSettings(GradientMetaSettings):
    """The settings of `maml` and `emaml`."""

    algo: TRPOMAMLSettings = section(TRPOMAMLSettings, exact_fisher=True)


@dataclass(frozen=True)
class ProMPRunSettings(GradientMetaSettings):
    total_steps: int = step_budget(4_000_000)
    policy: PolicySettings = section(PolicySettings, hidden_sizes=(32, 32))
    tasks: TaskSettings = section(TaskSettings, count=8, episodes=20)
    adaptation: AdaptationSettings = section(AdaptationSettings, estimator="lvc")
    algo: ProMPSettings = section(ProMPSettings, clip=0.3, epochs=3, learning_rate=4e-3)


@dataclass(frozen=True)
class VPGMAMLSettings(GradientMetaSettings):
    algo: VPGSettings = section(VPGSettings, learning_rate=3e-3)


@dataclass(frozen=True)
class DiCEMAMLSettings(VPGMAMLSettings):
    adaptation: AdaptationSettings = section(AdaptationSettings, estimator="dice")
    advantages: AdvantageSettings = section(AdvantageSettings, gae_lambda=1)


def _linear_decay(rate: float, steps: int) -> dict[str, Any]:
    return {"learning_rate": rate, "schedule": "linear", "schedule_steps": steps}


_SMALL_META = {
    "total_steps": 4_000_000,
    "policy": {"hidden_sizes": (32, 32), "init_log_std": -0.2, "min_log_std": -0.4},
    "tasks": {"count": 40, "episodes": 5},
    "adaptation": {"step_size": 0.1, "learn_step_sizes": True, "rollouts": 20},
    "advantages": {"gae_lambda": 0.8},
}

# Many observations make the inner gradient noisy: it gets more episodes and a shorter view.
_LARGE_META = {
    "total_steps": 2_000_000,
    "policy": {"hidden_sizes": (64, 64), "init_log_std": -1.2},
    "tasks": {"count": 4, "episodes": 10},
    "adaptation": {"step_size": 0.3, "rollouts": 20},
    "advantages": {"discount": 0.97, "gae_lambda": 0.9},
}

MAML_PRESETS: Changes = {
    "small": _SMALL_META | {"algo": {"max_kl": 0.005, "damping": 0.1}},
    "large": _LARGE_META,
}

PROMP_PRESETS: Changes = {
    "small": _SMALL_META | {"total_steps": 8_000_000, "algo": {"learning_rate": 2e-3}},
    "large": _LARGE_META | {"algo": {"epochs": 10, "learning_rate": 1e-3}},
}

# One Adam step an iteration needs more iterations, and DiCE's noise needs more still.
VPG_PRESETS: Changes = {
    "small": _SMALL_META | {"total_steps": 12_000_000, "algo": _linear_decay(4e-3, 12_000_000)},
    "large": _LARGE_META,
}

# With λ below 1, DiCE's second derivative is biased enough to lead the policy astray.
_NO_BOOTSTRAP = {"advantages": {"gae_lambda": 1.0}}

DICE_PRESETS: Changes = {
    "small": _SMALL_META
    | _NO_BOOTSTRAP
    | {"total_steps": 30_000_000, "algo": _linear_decay(2.5e-3, 30_000_000)},
    "large": _LARGE_META | _NO_BOOTSTRAP,
}

_META: Changes = {
    "total_steps": 160_000_000,
    "policy": GLOROT_POLICY | {"hidden_sizes": (64, 64)},
    "tasks": {"count": 40, "episodes": 20},
    "adaptation": {"step_size": 0.1},
    "advantages": WHOLE_RETURNS,
}

MAML_PAPER = amended(_META, algo=TRUST_REGION | {"damping": 0})

PROMP_PAPER = amended(_META, algo={"learning_rate": 1e-3, "epochs": 5, "clip": 0.3})

VPG_PAPER = amended(_META, algo={"learning_rate": 1e-3})
