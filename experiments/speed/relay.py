"""What a `sac` actor on HalfCheetah sends and is sent, and how fast each part of the way is."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import cloudpickle

import meta_mb
from meta_mb.core import METHODS, Tree
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.workers import Channel, Inbox, Report, Stage
from meta_mb.workers.asynchronous import AsyncExecutor
from meta_mb.workers.pool import WorkerPool
from speed.loopback import PLACED, two_nodes

_ENV, _SECONDS, _ACTORS = "MetaMB/HalfCheetah-v0", 5, 4


class _Repeater(Stage):
    """Gives one report again and again, at no cost."""

    def __init__(self, reads: Channel, report: Report) -> None:
        self.inputs, self.outputs, self._report = (reads,), tuple(report.messages), report

    def opening(self) -> Mapping[Channel, Tree]:
        return {channel: x for channel, x in self._report.messages.items() if channel == POLICY}

    def step(self, inbox: Inbox) -> Report:
        return self._report

    def state(self) -> Tree:
        return {}

    def restore(self, state: Tree) -> None:
        return


def measure() -> dict[str, Any]:
    with meta_mb.Environment(_ENV) as env:
        settings: Any = METHODS["sac"].defaults(env.spec).merged({"executor": "processes"})
        for changes in (*settings.situational(), {"replay": {"warm_up": 0}}):
            settings = settings.merged(changes)
        actor, learner = (build() for build in meta_mb.SACTrainer(env, settings).stages().values())
        act = partial(actor.step, learner.opening())
        acted = act()
        learn = partial(learner.step, {EPISODES: [acted.messages[EPISODES]]})
        learned, steps = learn(), acted.real_steps
        result = {
            "steps_in_a_segment": steps,
            "segment_bytes": len(cloudpickle.dumps(acted)),
            "policy_bytes": len(cloudpickle.dumps(learned.messages)),
            "actor_steps_a_second": steps * _rate(act),
            "learner_updates_a_second": steps * _rate(learn),
        }
    result["relayed_a_second"] = _relayed(settings, acted, learned)
    with two_nodes() as cluster:
        on_ray = {"executor": "ray", "ray_address": cluster.address, "workers": PLACED}
        result["relayed_a_second_on_ray"] = _relayed(settings.merged(on_ray), acted, learned)
    return result


def _rate(work: Callable[[], Any]) -> float:
    count, start = 0, time.monotonic()
    while (seconds := time.monotonic() - start) < _SECONDS:
        work()
        count += 1
    return count / seconds


def _relayed(settings: Any, acted: Report, learned: Report) -> float:
    """Segments a second, if workers take no time, and answer each with a new policy."""
    names = [f"collect-{number}" for number in range(_ACTORS)]
    learned = Report(learned.messages, demand="idle")
    with WorkerPool(_ENV, settings) as pool:
        workers = [pool.add({x: partial(_Repeater, POLICY, acted)}, True) for x in names]
        workers.append(pool.add({"learn": partial(_Repeater, EPISODES, learned)}, False))
        executor = AsyncExecutor(workers, names, [], settings.workers)
        rate = _rate(lambda: executor.iterate(names, lambda step: None, 2**60, lambda: False))
        executor.close()
    return rate * _ACTORS
