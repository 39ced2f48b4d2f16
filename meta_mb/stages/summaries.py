"""What the log says of a batch."""

import numpy as np

from meta_mb.core import Metrics, Trajectories
from meta_mb.core.trajectories import EPISODE_LAST, EPISODE_SUCCESS, EPISODE_SUM
from meta_mb.networks.transforms import log_softmax
from meta_mb.samplers.streams import Experience

_PREFIXES = {EPISODE_LAST: "InfoLast-", EPISODE_SUM: "InfoSum-", "": "Info-"}


def episode_samples(experience: Experience) -> dict[str, np.ndarray]:
    """The returns and lengths of the episodes that ended, and the `info` of all steps."""
    batch, returns, lengths = experience
    samples = {"AverageReturn": returns, "EpisodeLength": lengths, **info_samples(batch)}
    if "diverged" in batch.extras:  # a planner acted
        samples["DivergedShare"] = batch.extras["diverged"][batch.valid]
    return samples


def info_samples(batch: Trajectories) -> dict[str, np.ndarray]:
    """The numbers that the environment gave in `info`, by column."""
    return {
        _column(name.removeprefix("info.")): values[~np.isnan(values)]
        for name, values in batch.extras.items()
        if name.startswith("info.")
    }


def _column(name: str) -> str:
    prefix = next(x for x in _PREFIXES if name.startswith(x))
    return "SuccessRate" if name == EPISODE_SUCCESS else _PREFIXES[prefix] + name[len(prefix) :]


def exploration(batch: Trajectories) -> Metrics:
    """The mean entropy of the policy that drew the batch, and a Gaussian's standard deviation."""
    if not (valid := np.asarray(batch.valid)).any():
        return {}
    if (logits := batch.extras.get("logits", batch.extras.get("factors"))) is not None:
        log_probs = log_softmax(np.asarray(logits)[valid])
        terms = np.reshape(np.exp(log_probs) * log_probs, (len(log_probs), -1))
        entropy, more = -terms.sum(axis=-1).mean(), {}
    elif "log_std" in batch.extras:
        log_std = np.asarray(batch.extras["log_std"])[valid]
        entropy = log_std.shape[-1] * (log_std.mean() + np.log(2 * np.pi * np.e) / 2)
        more = {"PolicyStd": float(np.exp(log_std).mean())}
    else:
        return {}
    return {"Entropy": float(entropy), "Perplexity": float(np.exp(np.float64(entropy))), **more}


def adaptation_samples(
    returns: list[np.ndarray], last_lengths: np.ndarray, last: Trajectories
) -> dict[str, np.ndarray]:
    steps = {f"Step_{step}-AverageReturn": values for step, values in enumerate(returns)}
    return {
        "AverageReturn": returns[-1],
        **steps,
        "EpisodeLength": last_lengths,
        **info_samples(last),
    }
