"""`final.json`: how a run ended. It is there only while the run is finished."""

import dataclasses
import json
import statistics
import warnings
from pathlib import Path

from meta_mb.core import UserError
from meta_mb.runs.config_files import read_json
from meta_mb.runs.files import replacing

OUTCOME = "final.json"


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The real steps and seconds of training, and the final policy's deterministic returns.

    Attributes:
        cut_at: The steps after which episodes were cut. The file has it only if any were.
        stopped: Likewise, true if a callback ended the run before its `total_steps`.
        estimate: Likewise, the return in the learned model, of a run that has no environment.
    """

    n_timesteps: int
    seconds: float
    returns: list[float]
    cut_at: int | None = None
    stopped: bool | None = None
    estimate: float | None = None

    @property
    def score(self) -> float | None:
        return statistics.fmean(self.returns) if self.returns else None

    def write(self, run: Path) -> None:
        entries = {name: x for name, x in dataclasses.asdict(self).items() if x is not None}
        with replacing(run / OUTCOME) as file:
            file.write(json.dumps(entries).encode() + b"\n")


def warn_if_cut(outcome: Outcome | None, run: object) -> None:
    """Where a score is shown beside others."""
    if outcome and outcome.cut_at:
        cut = f"episodes that were cut after {outcome.cut_at} steps"
        warnings.warn(f"the score of {run} is of {cut}", stacklevel=1)


def read_outcome(run: Path) -> Outcome | None:
    """That of a run folder, or None if the run has not finished."""
    if not (path := run / OUTCOME).is_file():
        return None
    data = read_json(path)
    try:
        returns = [*map(float, data["returns"])]
        cut_at = int(data["cut_at"]) if "cut_at" in data else None
        steps, seconds = int(data["n_timesteps"]), float(data["seconds"])
        return Outcome(steps, seconds, returns, cut_at, data.get("stopped"), data.get("estimate"))
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged; `meta-mb resume {run}` writes it again") from error
