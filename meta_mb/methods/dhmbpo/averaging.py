"""Two policies: the actor gathers the data, and a moving average of its weights is the result.

The newest weights are often far worse than their average. They must still act, or the model would
never learn where they exploit its errors.
"""

from meta_mb.algos.off_policy import polyak_update
from meta_mb.core import Params
from meta_mb.workers import Channel

ACTOR = Channel("actor", "slot")
"""The newest parameters. `POLICY` has the averaged ones."""


def moving_average(average: Params, newest: Params, new: int, total: int, span: int) -> Params:
    """After `new` more updates. It reaches back over a tenth of their `total`, up to `span`."""
    return polyak_update(average or newest, newest, min(1, new / min(span, total / 10)))
