"""Stages' contract, and the executor that runs them. Nothing here knows an algorithm."""

from meta_mb.workers.inline import InlineExecutor
from meta_mb.workers.stage import Channel, Inbox, Report, Stage, StageFactory

__all__ = ["Channel", "Inbox", "InlineExecutor", "Report", "Stage", "StageFactory"]
