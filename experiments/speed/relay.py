"""What a `sac` actor on HalfCheetah sends and is sent, and how fast each part of the way is."""

import time
import warnings
from collections import Counter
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

_ENV, _SECONDS, _EPISODE_STEPS = "MetaMB/HalfCheetah-v0", 5, 200
_SENDERS = [f"collect-{number}" for number in range(4)]


class _Sender(Stage):
    """Numbers one report, and gives it again and again at no cost."""

    inputs, outputs = (POLICY,), (EPISODES,)

    def __init__(self, name: str, report: Report) -> None:
        self._name, self._report, self._sent = name, report, 0

    def step(self, inbox: Inbox) -> Report:
        message = {**self._report.messages[EPISODES], "id": (self._name, self._sent)}
        self._sent += 1
        return Report({EPISODES: message}, real=self._report.real)

    def state(self) -> Tree:
        return {"sent": self._sent}

    def restore(self, state: Tree) -> None:
        self._sent = state["sent"]


class _Receiver(Stage):
    """Counts the messages that come in order, and sends the policy anew at an interval."""

    inputs, outputs = (EPISODES,), (POLICY,)

    def __init__(self, policy: Tree, interval: float) -> None:
        self._policy, self._interval, self._due = policy, interval, 0.0
        self._received = Counter[str]()

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._policy}

    def step(self, inbox: Inbox) -> Report:
        for sender, number in (message["id"] for message in inbox[EPISODES]):
            self._received[sender] += number == self._received[sender]
        if time.monotonic() < self._due:
            return Report(demand="idle")
        self._due = time.monotonic() + self._interval
        return Report(self.opening(), demand="idle")

    def state(self) -> Tree:
        return dict(self._received)

    def restore(self, state: Tree) -> None:
        self._received = Counter(state)


def measure() -> dict[str, Any]:
    with meta_mb.Environment(_ENV) as env:
        settings: Any = METHODS["sac"].defaults(env.spec).merged({"executor": "processes"})
        for changes in (*settings.situational(), {"replay": {"warm_up": 0}}):
            settings = settings.merged(changes)

        def stages(**sampling: int) -> list[Stage]:
            trainer = meta_mb.SACTrainer(env, settings.merged({"sampling": sampling}))
            return [build() for build in trainer.stages().values()]

        actor, learner = stages()
        act = partial(actor.step, learner.opening())
        acted = act()
        learn = partial(learner.step, {EPISODES: [acted.messages[EPISODES]]})
        policy, steps, versions = learn().messages[POLICY], acted.real_steps, _rate(learn)
        result: dict[str, Any] = {
            "steps_in_a_segment": steps,
            "segment_bytes": len(cloudpickle.dumps(acted)),
            "policy_bytes": len(cloudpickle.dumps(policy)),
            "actor_steps_a_second": steps * _rate(act),
            "learner_updates_a_second": steps * versions,
        }
        reports = {
            count: stages(copies=count, segment=_EPISODE_STEPS)[0].step(learner.opening())
            for count in (1, 10)
        }
    receiver = partial(_Receiver, policy, 1 / versions)
    with two_nodes() as cluster:

        def lose_the_node() -> None:
            [far] = cluster.worker_nodes
            cluster.add_node(num_cpus=2, resources={"far": 1})
            cluster.remove_node(far, allow_graceful=False)

        on_ray = {"executor": "ray", "ray_address": cluster.address, "workers": PLACED}
        for count, report in reports.items():
            result[f"{count}_in_a_message"] = {
                "processes": _relayed(settings, report, receiver),
                "ray": _relayed(settings.merged(on_ray), report, receiver, lose_the_node),
            }
    return result


def _rate(work: Callable[[], Any]) -> float:
    count, start = 0, time.monotonic()
    while (seconds := time.monotonic() - start) < _SECONDS:
        work()
        count += 1
    return count / seconds


def _relayed(
    settings: Any,
    report: Report,
    receiver: Callable[[], Stage],
    fault: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    """Episodes a second, if workers take no time, and the messages that a fault then loses."""
    with WorkerPool(_ENV, settings) as pool:
        workers = [pool.add({x: partial(_Sender, x, report)}, True) for x in _SENDERS]
        workers.append(pool.add({"learn": receiver}, False))
        executor = AsyncExecutor(workers, _SENDERS, [], settings.workers)
        iterate = partial(executor.iterate, _SENDERS, lambda step: None, 2**60, lambda: False)

        def counts() -> tuple[int, int]:
            """The messages that the learner has, and those that are neither there nor queued."""
            state = executor.state()
            received = sum(state["stages"]["learn"].values())
            queued = len(state["queues"]["learn"][EPISODES.name]["buffer"])
            return received, sum(state["stages"][x]["sent"] for x in _SENDERS) - received - queued

        iterate()
        (before, _), start = counts(), time.monotonic()
        _rate(iterate)
        rate = (counts()[0] - before) / (time.monotonic() - start)
        with warnings.catch_warnings(action="ignore"):
            fault()
            for _ in range(100):
                iterate()
        if executor.failure:
            raise executor.failure
        lost = counts()[1]
        executor.close()
    return {
        "episodes_a_second": rate * report.real_steps / _EPISODE_STEPS,
        "restarts": sum(worker.restarts for worker in workers),
        "lost_messages": lost,
    }
