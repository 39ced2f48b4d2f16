"""Making, checking, batching and wrapping Gymnasium environments."""

from meta_mb.environments.advice import Advised, Teacher
from meta_mb.environments.environment import EnvFactory, Environment
from meta_mb.environments.family import TaskFamily
from meta_mb.environments.trials import RL2Inputs, Trials

__all__ = ["Advised", "EnvFactory", "Environment", "RL2Inputs", "TaskFamily", "Teacher", "Trials"]
