"""A Ray cluster on this machine, which contacts no other."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any

from meta_mb.workers.local_ray import loopback_only

PLACED = {"data_resource": "far", "learner_resource": "near"}
"""The `workers` settings that put the learners on the head, and the rest on the other node."""


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """Without these settings, a starting Ray looks for cloud metadata services, and calls home."""
    with tempfile.TemporaryDirectory() as home, loopback_only(home):
        yield


@contextlib.contextmanager
def two_nodes() -> Iterator[Any]:
    """A `ray.cluster_utils.Cluster`, whose head is `near` and whose other node is `far`."""
    with offline():
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(num_cpus=2, resources={"near": 1}, include_dashboard=False)
            cluster.add_node(num_cpus=2, resources={"far": 1})
            yield cluster
        finally:
            cluster.shutdown()
