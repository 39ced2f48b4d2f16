"""Compiled functions."""

import numpy as np
import tensorflow as tf

from meta_mb.ops import graph


class Doubler:
    def double(self, x):
        return 2 * x


def test_only_a_function_that_is_itself_traced_again_warns_of_retracing(monkeypatch, caplog):
    monkeypatch.setattr(tf.get_logger(), "propagate", True)
    assert [graph(Doubler().double)(np.float32(1)).numpy() for _ in range(8)] == [2] * 8
    assert "retracing" not in caplog.text
    double = graph(Doubler().double)
    for size in range(8):
        double(np.ones(size))
    assert "retracing" in caplog.text
