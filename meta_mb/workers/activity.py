"""What an asynchronous stage has been doing."""

import math
import time
from dataclasses import dataclass, field

from meta_mb.core import Metrics
from meta_mb.workers.stage import Demand, Report


@dataclass
class Activity:
    """Counts since the last row of the stage's table, and what decides whether it steps again.

    Attributes:
        demand: That of its last step, if it has taken one.
        versions: The sum of the versions of its slots, when it last read them.
        in_hand: The queued messages that its current step was given.
    """

    demand: Demand | None = None
    versions: int = 0
    in_hand: int = 0
    is_busy: bool = False
    _since: float = field(default_factory=time.monotonic)
    _counts: Metrics = field(default_factory=dict)

    def begin(self, versions: int, unread: int) -> None:
        self._add(
            WaitTime=time.monotonic() - self._since, Syncs=versions > self.versions, Received=unread
        )
        self.versions, self.in_hand, self.is_busy = versions, unread, True

    def end(self, report: Report, versions: int) -> None:
        self._add(
            Steps=1,
            Pushes=bool(report.messages),
            RealSteps=report.real_steps,
            Staleness=versions - self.versions,
        )
        self.demand, self._since = report.demand, time.monotonic()
        self.in_hand, self.is_busy = 0, False

    def row(self) -> Metrics:
        if not self.is_busy:
            self._add(WaitTime=time.monotonic() - self._since)
            self._since = time.monotonic()
        names = "Steps", "RealSteps", "Pushes", "Received", "Syncs", "WaitTime", "Staleness"
        row, self._counts = {name: self._counts.get(name, 0) for name in names}, {}
        steps, syncs = row["Steps"] or math.nan, row["Syncs"] or math.nan
        return row | {"StepsPerSync": row["Steps"] / syncs, "Staleness": row["Staleness"] / steps}

    def _add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self._counts[name] = self._counts.get(name, 0) + amount
