"""Steps with what is known of them, and our own file of both."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.images import images_in
from meta_mb.core.layout import Layout
from meta_mb.core.trajectories import Steps
from meta_mb.runs.episodes import checked_steps, joined, read_arrays, write_episodes

_ABOUT = "about"
_LONGEST_HORIZON = 1000  # a log that is one long episode says nothing of a task's length


@dataclass(frozen=True)
class Dataset:
    """Steps that have not been checked yet. They lack `rewards` if their source has none.

    Attributes:
        about: What the source says of its spaces, as keys of `EnvSpec.to_json`.
        findings: What was cut out or assumed while reading, in words.
        episodes: How many there were, before gaps cut them into pieces.
    """

    steps: Steps
    about: dict[str, Any] = field(default_factory=dict)
    findings: Sequence[str] = ()
    episodes: int | None = None

    @property
    def has_rewards(self) -> bool:
        return "rewards" in self.steps

    def spec(self) -> EnvSpec:
        """That of the environment which the data came from, as far as the data shows it."""
        obs, actions = (np.atleast_1d(self.steps[x]) for x in ("observations", "actions"))
        if not actions.size or actions.dtype.kind not in "biuf" or not np.isfinite(actions).all():
            raise UserError("the data's actions must be one or more rows of finite numbers")
        actions = actions.reshape(len(actions), -1)
        ends = np.logical_or(self.steps["terminated"], self.steps["truncated"])
        longest = np.diff(np.flatnonzero(np.r_[True, np.ravel(ends)[:-1], True])).max()
        found = EnvSpec(
            int(np.prod(obs.shape[1:])),
            actions.min(axis=0).astype(np.float32),
            actions.max(axis=0).astype(np.float32),
            int(min(longest, _LONGEST_HORIZON)),
            discrete=actions.dtype.kind != "f",
            layout=layout_of(obs),
            is_horizon_imposed=False,
        )
        return EnvSpec.from_json(found.to_json() | self.about)

    def checked(self, spec: EnvSpec, source: Path) -> Steps:
        """Zeros stand in for rewards that it lacks."""
        layout = self.about.get("layout") or layout_of(self.steps["observations"])
        own, wanted = ([x.shape for x in each] for each in (images_in(layout), spec.plain.images))
        if own and wanted and own != wanted:
            raise UserError(
                f"{source} has images of the shape {own[0]}, and the environment of {wanted[0]}, "
                "with the frames first"
            )
        zeros = {"rewards": np.zeros(np.size(self.steps["terminated"]), np.float32)}
        return checked_steps(zeros | self.steps, spec.plain, source)


def layout_of(observations: np.ndarray) -> Layout | None:
    if observations.ndim <= 2:
        return None
    symbols = {"symbols": 256} if observations.dtype == np.uint8 else {}
    return {"box": list(observations.shape[1:])} | symbols


def from_episodes(episodes: Sequence[dict[str, Any]], source: Path) -> Steps:
    """From episodes that each have one more of `observations` than of `actions`.

    Each may have `rewards`, and says whether it `terminated`.
    """
    parts = []
    for number, episode in enumerate(episodes):
        obs, actions = (np.asarray(episode[x]) for x in ("observations", "actions"))
        if len(obs) != len(actions) + 1:
            counts = f"{len(obs)} observations for {len(actions)} actions"
            raise UserError(f"episode {number} of {source} has {counts}, not one more")
        is_last = np.arange(len(actions)) == len(actions) - 1
        steps = {"observations": obs[:-1], "actions": actions, "next_observations": obs[1:]}
        steps["terminated"] = is_last & bool(episode["terminated"])
        steps["truncated"] = is_last & ~steps["terminated"]
        if episode.get("rewards") is not None:
            steps["rewards"] = np.asarray(episode["rewards"], float)
        parts += [steps] * (len(actions) > 0)
    if not parts:
        raise UserError(f"{source} holds no steps")
    return joined(parts)


def read_own(path: Path) -> Dataset:
    """One episode file."""
    arrays = read_arrays(path, _ABOUT)
    try:
        about = dict(json.loads(str(arrays.pop(_ABOUT, "{}"))))
    except (TypeError, ValueError):
        raise UserError(f"{path} is damaged: its array {_ABOUT} is no JSON object") from None
    return Dataset(arrays, about)


def write_own(path: Path, dataset: Dataset) -> None:
    about = {_ABOUT: np.array(json.dumps(dataset.about))} if dataset.about else {}
    write_episodes(path, dataset.steps | about, dataset.spec())


def about_spaces(spec: EnvSpec) -> dict[str, Any]:
    """What a file keeps of an environment. Bounds that it lacks are left to the data."""
    stored = spec.plain.to_json()
    keys = ["discrete", "layout", "action_layout", "observation_names", "action_names"]
    keys += ["action_low", "action_high"] if spec.bounded().all() else []
    return {key: stored[key] for key in keys}
