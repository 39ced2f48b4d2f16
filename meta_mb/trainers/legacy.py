"""What a new run can take over from another's snapshot."""

from meta_mb.core import EnvSpec, Tree
from meta_mb.runs import read_snapshot
from meta_mb.stages import MODEL


def read_legacy(path: str, spec: EnvSpec) -> Tree:
    """What the snapshot has of a `policy`, a `model` and the observations' `moments`."""
    snapshot = read_snapshot(path)
    snapshot.spec.check_matches(spec)
    legacy, executor = {"policy": snapshot.arrays["policy"]}, snapshot.arrays.get("executor", {})
    if "policy" not in snapshot.record.settings:  # a planner's parameters are its model's
        legacy = {"model": legacy["policy"]}
    if MODEL.name in executor.get("slots", {}):
        legacy["model"] = executor["slots"][MODEL.name]["message"]
    for state in executor.get("stages", {}).values():
        if "trainee" in state:
            legacy["moments"] = state["trainee"]["moments"]
    return legacy
