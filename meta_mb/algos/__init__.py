"""Policy updates that several methods use."""

from meta_mb.algos.algo import Algo, Update
