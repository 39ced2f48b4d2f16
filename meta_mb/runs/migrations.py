"""Bringing what an earlier release stored up to date, as it is read. The files stay as they are.

Only here is anything guessed from the keys of a run's settings.
"""

import copy
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from meta_mb.core.contents import PLANNER, Contents, PolicyDescription

FORMAT_VERSION = 2
_RENAMED = {
    "trainee": "train_state",
    "syllabus": "levels",
    "is_heir": "is_pretrained",
    "descent": "optimizer",
    "best_return": "best_value",
}
_ADDED_TO_MODEL = {
    "norm": "none",
    "termination_sizes": [32],
    "terminal_rows": 0,
    "terminal_reward": False,
    "loss": "mean",
    "reward_share": 0.0,
    "weight_decay": 0.0,
    "epoch_passes": None,
    "ignore_impulses": False,
    "context_size": 0,
    "context_hidden_sizes": [64, 64],
    "context_memory": 25.0,
    "context_draws": 16,
    "context_span": 200,
}
_ADDED_SCHEDULE = {"schedule": "constant", "schedule_steps": 1_000_000, "final_rate_share": 0.1}


def migrated_record(data: Mapping[str, Any]) -> dict[str, Any]:
    """A `params.json`. Any other settings file is returned as it is."""
    data = copy.deepcopy(dict(data))
    if data.get("format_version") == 1:
        data |= {"format_version": 2, "history": 0, "randomize": {}, "num_levels": None}
        data |= {"offline": False, "prior": None, "prior_bound": 0.5}
        data |= {"action_low": [], "action_high": []}
        data["preprocessing"] = "none"
        data |= _with_image_settings(data)
        if isinstance(planner := data.get("planner"), dict):
            data["constraints"], planner["safety_margin"] = [], 3.0
        limits = dict.fromkeys(("rollout", "evaluation", "final", "final_total"))
        data.setdefault("step_limits", limits)  # all episodes were run whole
        if isinstance(workers := data.get("workers"), dict):
            workers.setdefault("start_timeout", 600.0)
        if "n_steps" in data.get("replay", {}):
            data["replay"].setdefault("reward_unit", "returns")
            if {"learning_rate", "target_rate"} <= data["algo"].keys():
                data["algo"] = _ADDED_SCHEDULE | data["algo"]
        if isinstance(snapshots := data.get("snapshots"), dict):
            snapshots |= {"metric": "AverageReturn", "direction": "max"}
        if isinstance(algo := data.get("algo"), dict) and "learn_temperature" in algo:
            algo["precision"] = "float32"
        if data.get("method") == "sac":
            data["algo"] = {"critic": "mlp", "discrete_entropy": 0.3} | data["algo"]
        if isinstance(model := data.get("model"), dict) and "members" in model:
            data["model"] = copy.deepcopy(_ADDED_TO_MODEL) | model
        if isinstance(robot := data.get("robot"), dict) and robot.get("close_timeout") == 4:
            robot["close_timeout"] = 300.0  # the default of version 1 killed robots as they parked
    return data


def _with_image_settings(data: Mapping[str, Any]) -> dict[str, Any]:
    """Only Dreamer saw images as such, and only bytes with their channels last."""
    policy = data["policy"] if isinstance(data.get("policy"), dict) else {}
    added: dict[str, Any] = {"replay": {"random_shift": 0}}
    if "memory_size" in policy:
        added["policy"] = {"images": "channels-last"}
    elif "latent_size" in policy:
        added["policy"] = {"encoder": "none", "noisy_std": 0.0}
        added["algo"] = {"weight_decay": 0.0}
    else:
        added["policy"] = {"encoder": "none"}
    return {name: x | data[name] for name, x in added.items() if isinstance(data.get(name), dict)}


def migrated_snapshot(
    manifest: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A manifest, and its arrays by their paths."""
    if manifest["run"]["format_version"] > 1:
        return manifest, arrays
    arrays = {
        "/".join(_RENAMED.get(x, x) for x in name.split("/")): y for name, y in arrays.items()
    }
    for name in [x for x in arrays if re.fullmatch(r"executor/stages/collect[^/]*/steps", x)]:
        if (batches := name.replace("/steps", "/batches")) not in arrays:  # it collected episodes
            arrays[batches], arrays[name] = arrays[name], np.array(0)
    for name in [x for x in arrays if x.endswith("/reward_scale")]:
        arrays[name.removesuffix("scale") + "offset"] = np.zeros_like(arrays[name])
    if "executor/stages/improve/restarts" in arrays:
        arrays.setdefault("executor/stages/improve/time_limit", np.array(0))
    if "executor/stages/fit/epochs" in arrays:
        arrays.setdefault("executor/stages/fit/wanted_steps", np.array(0))
    contents = _contents(migrated_record(manifest["run"]), manifest["spec"]).to_json()
    if ":" in manifest["run"]["method"]:  # a user's trainer may have built any part in its own way
        contents |= {"policy": None, "own_parts": ["model", "processor", "adaptation"]}
    added: dict[str, Any] = {"contents": contents, "array_count": len(manifest["arrays"])}
    shape = manifest["spec"]["action_shape"]
    layout = None if shape is None else {"box": shape, "dtype": "float32"}
    added["spec"] = manifest["spec"] | {"action_layout": layout, "is_horizon_imposed": True}
    added["spec"] |= {"history": 0, "observation_names": [], "action_names": []}
    added["spec"]["inner_layout"] = None
    counters = {_RENAMED.get(name, name): x for name, x in manifest["counters"].items()}
    added["counters"] = counters | {"best_by": "max AverageReturn"}
    return {"is_student": False, "progress": ""} | manifest | added, arrays


def _contents(run: dict[str, Any], spec: dict[str, Any]) -> Contents:
    policy = None if "policy" in run.get("components", {}) else _policy(run, spec)
    if "trials" in run:
        return Contents(policy, "memory", run["trials"]["episodes"] - 1, wrapper="RL2Inputs")
    if "adaptation" in run:
        return Contents(policy, "gradient", run["adaptation"]["steps"] if "tasks" in run else None)
    if "advice" in run:
        return Contents(
            policy, "none", None, run["curriculum"], run["advice"], "Advised.for_policy"
        )
    return Contents(policy, "fine-tuning" if "advantages" in run and "demos" not in run else "none")


def _policy(run: dict[str, Any], spec: dict[str, Any]) -> PolicyDescription | None:
    def described(kind: str, *sections: str, **more: Any) -> PolicyDescription:
        return PolicyDescription(kind, {name: run[name] for name in sections} | more)

    if "planner" in run:
        own = "model" in run.get("components", {})
        return (
            None
            if own
            else described(PLANNER, "planner", "model", refines="search" in run["planner"])
        )
    if "advice" in run:
        return described("advised", "policy", "encoder")
    if "search" in run:
        return described(
            "efficientzero", "policy", "search", algo={"discount": run["algo"]["discount"]}
        )
    if "memory_size" in run["policy"]:
        return described("dreamer", "policy")
    feedforward = "categorical" if spec["discrete"] else "gaussian"
    return described(feedforward if run["policy"]["cell"] == "none" else "recurrent", "policy")
