"""Policy updates."""

from meta_mb.algos.algo import Algo, SurrogateAlgo, Update
from meta_mb.algos.gradient import PPO, VPG
from meta_mb.algos.trpo import TRPO

__all__ = ["PPO", "TRPO", "VPG", "Algo", "SurrogateAlgo", "Update"]
