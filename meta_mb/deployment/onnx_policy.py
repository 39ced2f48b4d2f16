"""A trained policy as an ONNX model, and checking that against `predict`."""

import json
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from meta_mb.core import EnvSpec, RunError
from meta_mb.core.layout import Layout
from meta_mb.deployment.tracing import Graph, Traced
from meta_mb.policies.trained import TrainedPolicy

_OPSET, _IR_VERSION = 18, 8  # old enough for embedded runtimes
_PRIMES = (61, 67, 71, 73, 79, 83, 89, 97)
_CHECKED_STEPS, _CHECKED_ROWS, _TOLERANCE = 12, 5, 1e-3


def to_onnx(trained: TrainedPolicy) -> Any:
    """The deterministic policy. A state of zeros begins an episode, and forgets the task."""
    controller, prior = trained.controller, trained.parts.prior
    spec = controller.policy.spec
    sizes = {spec.observation_size, *(n for x in trained.params.values() for n in x.shape)}
    graph = Graph(batch := next(x for x in _PRIMES if all(size % x for size in sizes if size)))
    example = _observations(trained, batch, np.random.default_rng(0))
    obs = _flattened(spec.layout, graph.input("observation", example))
    seen, memory = controller.recalled(obs, None, None, None)
    if size := controller.state_size(obs):
        state = graph.input("state", np.zeros((batch, 1 + size), np.float32))
        begins, rewards = None, None
        if trained.infers_task:
            rewards = graph.input("reward", np.zeros(batch, np.float32))
            begins = graph.input("episode_start", np.zeros(batch, np.float32))[:, None] > 0
        has_begun, later = state[:, :1] > 0, controller.recalled(obs, state[:, 1:], begins, rewards)
        seen = np.where(has_begun, later[0], seen)
        memory = None if memory is None else np.where(has_begun, later[1], memory)
    noise = graph.traced(controller.policy.noise((batch,), None))
    actions, _, following = controller.step(seen, memory, noise)
    if prior:
        own: Any = graph.input("prior_action", np.zeros((batch, spec.action_size), np.float32))
        actions = prior.corrected(np.clip(own, spec.action_low, spec.action_high), actions)
    outputs: dict[str, Any] = {"action": _shaped(spec, actions)}
    if size:
        outputs["next_state"] = np.concatenate([np.ones_like(state[:, :1]), following], -1)
    return _model(graph, outputs, spec)


def largest_difference(model: Any, trained: TrainedPolicy) -> float:
    """Between ONNX Runtime's actions and `predict`'s, over some steps. A large one is an error."""
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    shapes, rng = {x.name: x.shape for x in session.get_inputs()}, np.random.default_rng(1)
    spec, rows, largest = trained.controller.policy.spec, _CHECKED_ROWS, 0.0
    feed = {"state": np.zeros((rows, shapes["state"][1]), np.float32)} if "state" in shapes else {}
    for time in range(_CHECKED_STEPS):
        feed["observation"] = obs = _observations(trained, rows, rng)
        flat = np.asarray(_flattened(spec.layout, obs))
        told: dict[str, Any] = {
            "episode_start": np.float32(np.arange(rows) == time) * ("reward" in shapes)
        }
        told["reward"] = rng.standard_normal(rows, np.float32) * trained.params.get(
            "reward_scale", 1
        )
        if trained.parts.prior:
            feed["prior_action"] = trained.parts.prior(flat).astype(np.float32)
        feed |= {name: x for name, x in told.items() if name in shapes}
        state = feed["state"][:, 1:] if time and "state" in feed else None
        with warnings.catch_warnings(action="ignore"):
            wanted, following = trained.predict(
                spec.unflatten_observations(flat), state, deterministic=True, **told
            )
        action, *next_state = session.run(None, feed)
        if "parts" in (spec.action_layout or {}):
            action = spec.unflatten(action)
        pairs = list(zip(_leaves(action), _leaves(wanted), strict=True))
        largest = max(largest, *(float(np.abs(np.float64(x) - y).max()) for x, y in pairs))
        pairs += [(x[:, 1:], following) for x in next_state]
        if not all(
            np.allclose(x, y, _TOLERANCE, _TOLERANCE * (np.abs(y).max() or 1)) for x, y in pairs
        ):
            raise RunError(
                "the exported policy does not act as predict() does, so it was not written"
            )
        feed.update(zip(["state"], next_state, strict=False))
    return largest


def _leaves(action: Any) -> list[np.ndarray]:
    parts = action.values() if isinstance(action, dict) else action
    return (
        [x for part in parts for x in _leaves(part)]
        if isinstance(action, dict | tuple)
        else [action]
    )


def _observations(trained: TrainedPolicy, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Made-up ones around the data's mean, in the form of the model's input."""
    spec, params = trained.controller.policy.spec.plain, trained.params
    size, layout = spec.observation_size, spec.layout or {}
    mean, scale = params.get("obs_mean", np.zeros(size)), params.get("obs_scale", np.ones(size))
    obs = mean[:size] + np.where(scale < 1e20, scale, 1)[:size] * rng.standard_normal((rows, size))
    own = spec.unflatten_observations(np.clip(obs, 0, 255) if "symbols" in layout else obs)
    if "parts" in layout:
        return spec.flatten(own).astype(np.float32)
    return own.astype(np.int64 if "choices" in layout else np.float32)


def _flattened(layout: Layout | None, obs: Any) -> Any:
    """A Dict or a Tuple comes flattened already."""
    if layout is None or "parts" in layout:
        return obs
    if "box" in layout:
        return obs.reshape(len(obs), -1)
    picks = (obs - np.array(layout["start"])).reshape(len(obs), -1)
    hot = [picks[:, i : i + 1] == np.arange(n) for i, n in enumerate(np.ravel(layout["choices"]))]
    return np.concatenate([x.astype(np.float32) for x in hot], -1)


def _shaped(spec: EnvSpec, actions: Any) -> Traced:
    layout = spec.action_layout or {"choices": 0} if spec.discrete else spec.action_layout or {}
    if "parts" in layout or not layout:
        return actions.astype(np.int64 if spec.discrete else np.float32)
    is_whole = spec.discrete or np.dtype(layout["dtype"]).kind != "f"
    actions = np.rint(actions.astype(np.float32)).astype(np.int64) if is_whole else actions
    return actions.reshape(len(actions), *layout.get("box", np.shape(layout.get("choices", 0))))


def _model(graph: Graph, outputs: dict[str, Traced], spec: EnvSpec) -> Any:
    def described(name: str, x: Traced) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        return helper.make_tensor_value_info(name, kind, ["batch", *x.shape[1:]])

    nodes = graph.nodes + [helper.make_node("Identity", [x.name], [k]) for k, x in outputs.items()]
    needed, kept = set(outputs), []
    for node in reversed(nodes):  # a critic's work, or a standard deviation's, is left out
        if needed & set(node.output):
            needed |= set(node.input)
            kept.append(node)
    body = helper.make_graph(
        kept[::-1],
        "policy",
        [described(x.name, x) for x in graph.inputs],
        [described(name, x) for name, x in outputs.items()],
        [x for x in graph.initializers if x.name in needed],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        body, producer_name="meta-mb", opset_imports=opsets, ir_version=_IR_VERSION
    )
    names = {"observation_names": spec.observation_names, "action_names": spec.action_names}
    helper.set_model_props(model, {k: json.dumps([*x]) for k, x in names.items() if x})
    onnx.checker.check_model(model)
    return model
