"""A method with one more loss."""

import dataclasses
from typing import Any

from meta_mb.core import Method, UserError
from meta_mb.core.registry import find_method
from meta_mb.core.settings import setting
from meta_mb.ops.extra_loss import ExtraLoss, ModelLoss, PolicyLoss

_HINTS = {
    "algo": "a policy's loss needs a policy gradient or soft actor-critic",
    "model": "a model's loss needs a dynamics ensemble",
}


def with_loss(
    method: str | Method,
    *,
    policy: PolicyLoss | None = None,
    model: ModelLoss | None = None,
    weight: float = 1.0,
) -> Method:
    """A method that minimises a loss of your own beside its own. Train it as `module:NAME`.

    Args:
        policy: `f(batch, outputs)` for the policy's update, given a `LossBatch` and the
            `PolicyOutputs`. It returns a scalar tensor, which is logged as `ExtraLoss`.
        model: Likewise for each member of the ensemble, given the `ModelOutputs`. Its value on
            held-out data is logged as `ExtraModelLoss`.
        weight: The default of the new setting `loss_weight`.
    """
    base = method if isinstance(method, Method) else find_method(method)
    losses = {role: x for role, x in {"algo": policy, "model": model}.items() if x is not None}
    if not losses or not all(map(callable, losses.values())):
        raise UserError("with_loss needs a function (batch, outputs) as policy=, model= or both")
    base_settings: Any = base.settings
    if hasattr(base_settings, "loss_weight"):
        raise UserError(
            "this method has a loss of yours already. Call with_loss once, with a function that "
            "adds up the terms; it takes policy= and model= together"
        )
    base_trainer: Any = base.trainer_class()

    @dataclasses.dataclass(frozen=True)
    class Settings(base_settings):
        loss_weight: float = setting(weight, "weight of your own loss", least=0)

    class Trainer(base_trainer):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            for role, function in losses.items():
                if not hasattr(part := getattr(self, role, None), "extra_loss"):
                    raise UserError(f"{_HINTS[role]}, which {base.name or 'this method'} lacks")
                vars(part)["extra_loss"] = ExtraLoss(function, self.settings.loss_weight)

    summary = f"{base.summary}, with a further loss"
    return dataclasses.replace(
        base, summary=summary, trainer=Trainer, settings=Settings, name="", recommendation=None
    )
