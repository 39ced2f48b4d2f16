"""What the log says of a batch."""

import numpy as np

from meta_mb.core import Metrics, Trajectories


def info_samples(batch: Trajectories) -> dict[str, np.ndarray]:
    """The numbers that the environment gave in `info`, by column."""
    return {
        f"Info-{name.removeprefix('info.')}": values[~np.isnan(values)]
        for name, values in batch.extras.items()
        if name.startswith("info.")
    }


def policy_std(batch: Trajectories) -> Metrics:
    """The exploration noise of a Gaussian policy."""
    if "log_std" not in batch.extras:
        return {}
    return {"PolicyStd": float(np.exp(batch.extras["log_std"][:, :, 0]).mean())}
