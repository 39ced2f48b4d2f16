"""Stages' contract, and the executors that run them. Nothing here knows an algorithm."""

from meta_mb.workers.stage import Channel, Inbox, Report, Stage, StageFactory
