"""Writing a policy for a computer without Python."""

from pathlib import Path
from typing import Any

from meta_mb.core import UserError
from meta_mb.core.imports import import_extra
from meta_mb.evaluation.loading import load_trusted
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.files import PathLike, check_output, replacing


def export(
    snapshot: PathLike | TrainedPolicy, out: PathLike, *, student: bool = False, trust: bool = False
) -> dict[str, Any]:
    """Write the deterministic policy as the ONNX file `out`, once that acts as `predict` does.

    Returns the shapes of its `inputs` and `outputs`, and the largest `difference` in an action.

    Args:
        snapshot: A snapshot file, a run folder, or what `load_policy` gave.
        student: Export the student of a run on levels.
        trust: Import the modules that someone else's run names.
    """
    trained = snapshot if isinstance(snapshot, TrainedPolicy) else load_trusted(snapshot, trust)
    trained = trained.student() if student else trained
    if trained.policy.plans or trained.policy.searches:
        raise UserError(
            f"{trained.record.method} is a planner: it searches for each action in its model, and "
            "so has no network that gives one. Clone it, from the episodes of `meta-mb collect`"
        )
    check_output(Path(out), (".onnx",))
    for name in ("onnx", "onnxruntime"):
        import_extra(name, "export")
    from meta_mb.deployment.onnx_policy import largest_difference, to_onnx

    difference = largest_difference(model := to_onnx(trained), trained)
    with replacing(Path(out)) as file:
        file.write(model.SerializeToString())

    def shapes(values: Any) -> dict[str, list[Any]]:
        return {
            x.name: [d.dim_param or d.dim_value for d in x.type.tensor_type.shape.dim]
            for x in values
        }

    return {
        "inputs": shapes(model.graph.input),
        "outputs": shapes(model.graph.output),
        "difference": difference,
    }
