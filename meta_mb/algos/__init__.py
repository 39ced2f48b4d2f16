"""Policy updates."""

from meta_mb.algos.algo import Algo, SurrogateAlgo, Update
from meta_mb.algos.ppo import PPO
from meta_mb.algos.trpo import TRPO

__all__ = ["PPO", "TRPO", "Algo", "SurrogateAlgo", "Update"]
