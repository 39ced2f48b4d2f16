"""Policies that come from a run."""

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from support import finish, python


@pytest.mark.parametrize("method", ["ppo", "rl2"])
def test_a_policy_with_nan_weights_does_not_act(method, trained):
    policy = meta_mb.load_policy(trained(method))
    policy.params["b0"] = policy.params["b0"] * np.nan
    with pytest.raises(meta_mb.RunError, match="weights hold NaN"):
        policy.predict(np.zeros(policy.policy.spec.observation_size))


def test_predict_takes_one_observation_or_a_batch_in_the_environments_units(finished_run):
    policy, obs = meta_mb.load_policy(finished_run, seed=0), np.array([[1.5, 7.0]] * 200)
    action, state = policy.predict(obs[0], deterministic=True)
    assert (action.shape, state) == ((1,), None)
    np.testing.assert_allclose(
        policy.predict(obs, deterministic=True)[0], [action] * 200, rtol=1e-6
    )
    drawn = policy.predict(obs)[0]
    assert 2 <= drawn.min() < drawn.max() <= 5
    with pytest.raises(UserError, match=r"its space has \(2,\)"):
        policy.predict([1.0])


def test_a_neural_policy_loads_and_acts_with_numpy_alone(finished_run):
    code = f"""
import sys
before = set(sys.modules)
import meta_mb
meta_mb.load_policy({str(finished_run)!r}).predict([1, 7])
print(*{{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    loaded = finish(python("-c", code))[0].split()
    assert {x for x in loaded if "cython" not in x and x[0] != "_"} == {"meta_mb", "numpy"}
