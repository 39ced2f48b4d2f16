"""Pure TensorFlow maths, and the way it is compiled."""

from meta_mb.ops import xp
from meta_mb.ops.compile import compile_each, graph, hyperparameter, jit
from meta_mb.ops.masked import masked_mean, standardize
from meta_mb.ops.returns import discounted_sums, generalized_advantages
