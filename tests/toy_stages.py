"""Stages that only count, and a loop that runs them."""

import os
import time
from types import SimpleNamespace

import numpy as np

from meta_mb.workers import Channel, Report, Stage

NUMBERS, TOTAL = Channel("numbers", "queue"), Channel("total", "slot")


class Source(Stage):
    inputs, outputs = (TOTAL,), (NUMBERS,)

    def __init__(self, name, delay=0, dies_every=None):
        self.name, self.delay, self.life, self.count = name, delay, dies_every or np.inf, 0

    def step(self, inbox):
        time.sleep(self.delay)
        if (life := self.life - 1) < 0:
            os._exit(9)
        self.life, self.count = life, self.count + 1
        message = {"id": f"{self.name}{self.count - 1}"}
        return Report({NUMBERS: message}, real=[SimpleNamespace(valid=np.ones(1))])

    def state(self):
        return {"count": self.count}

    def restore(self, state):
        self.count = state["count"]


class Sink(Stage):
    inputs, outputs = (NUMBERS,), (TOTAL,)

    def __init__(self, delay=0, fault=None):
        self.delay, self.fault, self.seen = delay, fault, []

    def step(self, inbox):
        time.sleep(self.delay)
        self.seen += [message["id"] for message in inbox[NUMBERS]]
        if self.fault and len(self.seen) > 3:
            os._exit(9) if self.fault == "die" else 1 / 0
        return Report({TOTAL: {"count": len(self.seen)}}, demand="idle")

    def state(self):
        return {"seen": self.seen}

    def restore(self, state):
        self.seen = state["seen"]


class Reader(Stage):
    inputs, count = (TOTAL,), 0

    def step(self, inbox):
        self.count = (inbox[TOTAL] or {"count": 0})["count"]
        return Report(demand="idle")

    def state(self):
        return {"count": self.count}

    def restore(self, state):
        self.count = state["count"]


class Mirror(Stage):
    """Reports what it was given."""

    inputs = (NUMBERS, TOTAL)

    def step(self, inbox):
        return Report(samples={channel.name: x for channel, x in inbox.items()})

    def state(self):
        return {}

    def restore(self, state):
        return


def run_to(executor, budget, after_each=lambda: None):
    steps = []
    while (done := sum(step.report.real_steps for step in steps)) < budget:
        executor.iterate(["a"] * 5, steps.append, budget - done, lambda: False)
        check_snapshot(executor, sum(step.report.real_steps for step in steps))
        if executor.failure:
            raise executor.failure
        after_each()
    return done


def check_snapshot(executor, done):
    """Each message that has been counted is in the sink or in its queue, once."""
    state = executor.state()
    queued = state["queues"]["sink"]["numbers"]["buffer"].values()
    seen = [*state["stages"]["sink"]["seen"], *(message["id"] for message in queued)]
    counts = {name: x["count"] for name, x in state["stages"].items() if name in ("a", "b")}
    assert sorted(seen) == sorted(f"{x}{n}" for x, count in counts.items() for n in range(count))
    assert len(seen) == done
