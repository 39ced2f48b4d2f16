"""What a snapshot says of its policy, so that loading never has to guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

PLANNER = "planner"
"""The kind of a policy that searches in a dynamics ensemble."""

AdaptationKind = Literal["none", "gradient", "memory", "context", "fine-tuning"]


@dataclass(frozen=True)
class PolicyDescription:
    """All that a `Policy` class needs to build the same policy again.

    Attributes:
        kind: Stands for the class. It is looked up among our own, and never imported.
        settings: The policy's sections, by name.
        networks: The roles in which it has networks of the user's own.
    """

    kind: str
    settings: dict[str, Any]
    networks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contents:
    """How to build and evaluate a snapshot's policy.

    Attributes:
        policy: None if only the user's own code can build it.
        adaptation: How it adapts to a task: by MAML's gradient steps, by remembering episodes, by
            inferring a code of the task, or by further updates of its own method.
        adapt_steps: As in training. None if it adapts only when it is asked to.
        levels, advice: The `LevelSettings` and `AdviceSettings` of an environment that has levels.
        wrapper: What a user must wrap their environment in, to give the policy its inputs.
        env_spec: The environment's own spec, where the policy sees it through such a wrapper.
        own_parts: Those of `model`, `processor` and `adaptation` that the settings cannot rebuild.
    """

    policy: PolicyDescription | None
    adaptation: AdaptationKind = "none"
    adapt_steps: int | None = None
    levels: dict[str, Any] | None = None
    advice: dict[str, Any] | None = None
    wrapper: str | None = None
    env_spec: dict[str, Any] | None = None
    own_parts: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        policy = self.policy and {key: getattr(self.policy, key) for key in _POLICY_KEYS}
        return {key: getattr(self, key) for key in _KEYS} | {"policy": policy}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        policy = data["policy"] and PolicyDescription(*(data["policy"][x] for x in _POLICY_KEYS))
        return cls(policy, *(data[key] for key in _KEYS))


_POLICY_KEYS = ("kind", "settings", "networks")
_KEYS = ("adaptation", "adapt_steps", "levels", "advice", "wrapper", "env_spec", "own_parts")
