"""The linear feature baseline of Duan et al. (2016)."""

from dataclasses import dataclass

import tensorflow as tf

from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.ops.masked import masked, masked_mean, moments


@dataclass(frozen=True)
class LinearBaseline:
    """Ridge regression of returns on o, o², τ, τ², τ³, refitted to each batch that it values.

    o is the standardised observation and τ the time since the row began. The returns stop at a
    truncation, as in the paper, so a value is what is left to earn until then. Bootstrapping from
    it adds only how much better the last state is than the others, not the return beyond.

    The cost is cubic in the observation's size. So of more than `widest` entries, o is only the
    `kept` ones that correlate best with the returns.
    """

    ridge: float = 1e-4
    widest: int = 400
    kept: int = 32

    def values(self, batch: Trajectories, returns: Array, params: Params) -> tuple[Array, Array]:
        valid, dtype = batch.valid, returns.dtype
        time = tf.cumsum(tf.ones_like(returns), axis=1)[..., None]
        obs, next_obs = tf.cast(batch.observations, dtype), tf.cast(batch.next_observations, dtype)
        if obs.shape[-1] > self.widest:
            entries = tf.math.top_k(_correlations(obs, returns, valid), self.kept).indices
            obs, next_obs = (tf.gather(x, entries, axis=-1) for x in (obs, next_obs))
        raw, next_raw = tf.concat([obs, time], -1), tf.concat([next_obs, time + 1], -1)
        mean, std = moments(raw, valid)

        def features(x: Array) -> Array:
            x = tf.clip_by_value((x - mean) / std, -10, 10)
            x = tf.concat([x, x * x - 1, x[..., -1:] ** 3, tf.ones_like(time)], -1)
            return tf.reshape(masked(x, valid), [-1, x.shape[-1]])

        design = features(raw)
        offset = masked_mean(returns, valid)
        targets = tf.reshape(masked(returns - offset, valid), [-1, 1])
        gram = tf.matmul(design, design, transpose_a=True)
        # A ridge relative to each feature's size keeps float32 solvable for any features.
        gram += tf.linalg.diag(self.ridge * (tf.linalg.diag_part(gram) + gram[-1, -1]))
        weights = tf.linalg.cholesky_solve(
            tf.linalg.cholesky(gram), tf.matmul(design, targets, transpose_a=True)
        )

        def predict(rows: Array) -> Array:
            return offset + tf.reshape(tf.matmul(rows, weights), returns.shape)

        return predict(design), predict(features(next_raw))


def _correlations(obs: Array, returns: Array, valid: Array) -> Array:
    """A multiple of each observation entry's absolute correlation with the returns."""
    mean, std = moments(obs, valid)
    centred = returns - masked_mean(returns, valid)
    return tf.abs(masked_mean((obs - mean) / std * centred[..., None], valid))
