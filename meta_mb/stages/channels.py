"""The channels that link the stages."""

from meta_mb.workers import Channel

EPISODES = Channel("episodes", "queue", may_be_given=True)
"""Real episodes or segments, as `Trajectories.to_tree()`."""

MODEL = Channel("model", "slot")
"""The ensemble's parameters, normalisers included."""

POLICY = Channel("policy", "slot")
"""The policy's parameters. Every method has this slot: it is what a snapshot is scored on."""
