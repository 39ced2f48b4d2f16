"""Training through levels, with a teacher."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import psutil

from meta_mb.algos import Algo
from meta_mb.core import Metrics, Trajectories, Tree, UserError
from meta_mb.core.arrays import inherited, repeat
from meta_mb.core.seeds import stream
from meta_mb.environments.advice import TEACHER_ACTION
from meta_mb.environments.environment import Environment
from meta_mb.environments.levels import level_task
from meta_mb.environments.shortened import shortened
from meta_mb.methods.curriculum.config import CurriculumSettings
from meta_mb.methods.curriculum.level_scheduler import LevelScheduler, outcomes
from meta_mb.methods.curriculum.policy import AdvisedPolicy
from meta_mb.methods.curriculum.student import Student
from meta_mb.policies.trained import STUDENT, student_of
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.samplers.sampler import Sampler
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import POLICY
from meta_mb.stages.on_policy import OnPolicyBatch, PolicyGradientStage
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Channel, Inbox, Report
from meta_mb.workers.stage import InitialState, Milestone

# By column: whether it is the student, and whether the teacher speaks.
_TESTS = {
    "AdvisedSuccess": (False, True),
    "UnadvisedSuccess": (False, False),
    "AdvisedStudentSuccess": (True, True),
    "StudentSuccess": (True, False),
}
_OWN_INFO = TEACHER_ACTION, "agreement", "is_success", "level"
_OWN_COLUMNS = tuple(f"{kind}-{x}" for kind in ("Info", "InfoLast", "InfoSum") for x in _OWN_INFO)


class CurriculumStage(PolicyGradientStage):
    """A step samples the level, updates the policy and the student, and may pass the level."""

    def __init__(
        self,
        env: Environment,
        processor: SampleProcessor,
        algo: Algo,
        settings: CurriculumSettings,
    ) -> None:
        super().__init__(env, processor, algo, settings)
        self._env, self._policy, self._settings = env, algo.policy, settings
        self._levels = env.first.get_wrapper_attr("levels")
        self._scheduler = LevelScheduler(len(self._levels), settings.curriculum)
        self._student, self._steps, self._phases = None, 0, dict[str, float]()
        if any(level.env.teacher is not None for level in self._levels):
            assert isinstance(algo.policy, AdvisedPolicy)
            self._student = Student(algo.policy, settings, stream(settings.seed, "student"))
        elif settings.curriculum.student_success is not None:
            raise UserError(
                "curriculum.student_success needs a teacher; name one in advice.teacher"
            )
        self._assign()

    def opening(self) -> Mapping[Channel, Tree]:
        student = self._student.params if self._student else {}
        prefixed = {STUDENT + name: x for name, x in student.items()}
        return {POLICY: self.train_state.params | prefixed}

    def initialize(self, initial: InitialState) -> None:
        super().initialize(initial)
        if self._student:
            theirs = student_of(initial.policy or {})
            self._student.params = inherited(self._student.params, theirs, (), "policy")

    def step(self, inbox: Inbox) -> Report:
        rng, self._phases = stream(self._seed, "teach", self._updates), {}
        with self._phase("Update"):
            report = super().step(inbox)
        self._phases["UpdateTime"] -= self._phases["SampleTime"]
        metrics, real = self._scheduler.add(self._batch), list(report.real)
        with self._phase("Distil"):
            if self._student:
                metrics |= self._student.learn(self._batch, self.train_state.params, rng)
        with self._phase("Test"):
            passes = self._scheduler.judge()
            if passes and (least := self._settings.curriculum.student_success) is not None:
                # The student's episodes without advice decide something, so they are real steps.
                exam = self._run_test(True, False, rng)
                real.append(exam._replace(extras={}))
                passes = bool(outcomes(exam).mean() >= least)
            steps, evaluation = sum(int(x.valid.sum()) for x in real), self._settings.evaluation
            self._steps += steps
            if evaluation.episodes and (passes or self._steps % evaluation.every < steps):
                metrics |= self._tests(rng)
        milestone = self._advance() if passes else None
        metrics |= self._phases | {"LevelsPassed": self._scheduler.passed}
        return dataclasses.replace(
            report, messages=self.opening(), metrics=metrics, real=real, milestone=milestone
        )

    def gather(self, rng: np.random.Generator) -> OnPolicyBatch:
        with self._phase("Sample"):
            return super().gather(rng)

    def rewarded(
        self, experience: Experience, rng: np.random.Generator
    ) -> tuple[Trajectories, dict[str, Any]]:
        self._batch = batch = experience.batch
        failed = outcomes(batch, level := self._scheduler.level, "teacher_failed")
        if not self._scheduler.iterations and failed.size and failed.all():
            raise UserError(
                f"the teacher failed at once in every episode of the level "
                f"{self._levels[level].name}; its warning says why"
            )
        disagrees = batch.extras.get("info.agreement", np.nan) == 0
        rewards = batch.rewards - self._settings.advice.disagreement_cost * disagrees
        samples = episode_samples(experience).items()
        logged = {name: x for name, x in samples if not name.startswith((*_OWN_COLUMNS, "Success"))}
        return batch._replace(rewards=rewards), logged

    def state(self) -> Tree:
        student = self._student.state() if self._student else {}
        own = {"levels": self._scheduler.state(), "student": student, "steps": self._steps}
        return super().state() | own

    def restore(self, state: Tree) -> None:
        self._scheduler.restore(state["levels"])
        self._steps = int(state["steps"])
        self._assign()
        super().restore(state)
        if self._student:
            self._student.restore(state["student"])

    def _assign(self) -> None:
        self._stream.assign(
            level_task(self._scheduler.level, self._settings.curriculum.earlier_share)
        )

    def _advance(self) -> Milestone:
        name, scenes = self._levels[self._scheduler.level].name, {}
        if self._settings.curriculum.videos:
            scenes["advised"] = {"level": name}
            scenes |= {"student": {"level": name, "student": True}} if self._student else {}
        self._scheduler.advance()
        self._assign()
        count = self._scheduler.passed
        return Milestone(
            f"level_{count}", f"Passed level {count} of {len(self._levels)}: {name}", scenes
        )

    def _tests(self, rng: np.random.Generator) -> Metrics:
        """These steps change nothing, so they are no real steps of training."""
        tests = {k: x for k, x in _TESTS.items() if self._student or x == (False, False)}
        with self._env.spare().evaluating():
            return {k: float(outcomes(self._run_test(*x, rng)).mean()) for k, x in tests.items()}

    def _run_test(self, student: bool, advice: bool, rng: np.random.Generator) -> Trajectories:
        """Deterministic episodes on the level."""
        params = (self._student if student and self._student else self.train_state).params
        env, task = self._env.spare(), level_task(self._scheduler.level, advice=advice)
        episodes = self._settings.curriculum.test_episodes
        limit = self._settings.step_limits.evaluation
        sampler = Sampler(shortened(env, limit), self._policy, scores=True)
        return sampler.sample(repeat(params, 1), [task], episodes, rng, deterministic=True)

    @contextlib.contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._phases[f"{name}Time"] = time.monotonic() - start
        self._phases[f"{name}MemoryMB"] = psutil.Process().memory_info().rss / 1e6
