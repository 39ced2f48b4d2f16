"""`final.json`: how a run ended. It is there only while the run is finished."""

import dataclasses
import json
import statistics
from pathlib import Path

from meta_mb.core import UserError
from meta_mb.runs.config_files import read_json
from meta_mb.runs.files import replacing

OUTCOME = "final.json"


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The real steps and seconds of training, and the final policy's deterministic returns."""

    n_timesteps: int
    seconds: float
    returns: list[float]

    @property
    def score(self) -> float | None:
        return statistics.fmean(self.returns) if self.returns else None

    def write(self, run: Path) -> None:
        with replacing(run / OUTCOME) as file:
            file.write(json.dumps(dataclasses.asdict(self)).encode() + b"\n")


def read_outcome(run: Path) -> Outcome | None:
    """That of a run folder, or None if the run has not finished."""
    if not (path := run / OUTCOME).is_file():
        return None
    data = read_json(path)
    try:
        return Outcome(
            int(data["n_timesteps"]), float(data["seconds"]), [*map(float, data["returns"])]
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged; `meta-mb resume {run}` writes it again") from error
