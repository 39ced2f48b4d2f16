"""Stores of real experience."""

from meta_mb.buffers.blocks import BlockCutter
from meta_mb.buffers.replay import PrioritisedReplay, Replay
from meta_mb.buffers.ring import RingBuffer
from meta_mb.buffers.sequences import SequenceReplay
from meta_mb.buffers.starts import StartStates

__all__ = [
    "BlockCutter",
    "PrioritisedReplay",
    "Replay",
    "RingBuffer",
    "SequenceReplay",
    "StartStates",
]
