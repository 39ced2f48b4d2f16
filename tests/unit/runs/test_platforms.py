"""Machines unlike the usual one: Windows, a container with a CPU quota, a shared GPU."""

import os
import runpy
import signal

import joblib

import meta_mb
from meta_mb.environments.timeouts import deferred_signals
from meta_mb.runs.signals import StopRequest, tidy_endings
from meta_mb_envs import usable_cores


def test_signals_are_handled_where_there_is_no_sighup(monkeypatch, tmp_path):
    monkeypatch.delattr(signal, "SIGHUP")
    with tidy_endings(), StopRequest(tmp_path) as request:
        with deferred_signals():
            signal.raise_signal(signal.SIGTERM)
            assert not request.pending
        assert request.pending


def test_a_cpu_quota_limits_our_threads_and_tensorflows(monkeypatch):
    from meta_mb.ops import compile as compiling

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(compiling.compile_cache, "enable", lambda version: None)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    runpy.run_path(compiling.__file__)
    assert usable_cores() == 3
    assert os.environ == {"TF_NUM_INTRAOP_THREADS": "3", "TF_NUM_INTEROP_THREADS": "3"}


def test_every_process_that_imports_us_takes_gpu_memory_as_it_needs_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    runpy.run_path(meta_mb.__file__)
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
