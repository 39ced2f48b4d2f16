"""Policy updates."""

from meta_mb.algos.actor_critic import ActorCritic
from meta_mb.algos.algo import Algo, Update
from meta_mb.algos.cloning import Cloning
from meta_mb.algos.discriminator import Discriminator
from meta_mb.algos.dreamer import Dreamer
from meta_mb.algos.efficientzero import EfficientZero
from meta_mb.algos.gradient import PPO, VPG
from meta_mb.algos.sac import SAC
from meta_mb.algos.search import ARS, ES, RandomSearch
from meta_mb.algos.sequential import SequenceAlgo
from meta_mb.algos.surrogate import SurrogateAlgo
from meta_mb.algos.svg import SVG
from meta_mb.algos.trpo import TRPO

__all__ = [
    "ARS",
    "ES",
    "PPO",
    "SAC",
    "SVG",
    "TRPO",
    "VPG",
    "ActorCritic",
    "Algo",
    "Cloning",
    "Discriminator",
    "Dreamer",
    "EfficientZero",
    "RandomSearch",
    "SequenceAlgo",
    "SurrogateAlgo",
    "Update",
]
