"""Trainers that are built from parts."""

import pytest

import meta_mb
from meta_mb import Environment, GaussianMLPPolicy, UserError
from meta_mb.core import METHODS
from meta_mb.core.settings import PolicySettings, PPORunSettings, ValueSettings


@pytest.fixture
def env():
    return Environment("Slider-v0")


@pytest.mark.parametrize("value", [-0.1, -0.5])  # the latter is the preset's own
def test_a_part_that_contradicts_an_explicit_setting_is_refused(value, env):
    settings = METHODS["metrpo"].defaults(env.spec).merged({"policy": {"init_log_std": value}})
    with pytest.raises(UserError, match=f"policy.init_log_std={value}, but the policy .* -0.9"):
        meta_mb.METRPOTrainer(env, settings, policy=GaussianMLPPolicy(env.spec))
    own = GaussianMLPPolicy(env.spec, settings.policy)
    assert meta_mb.METRPOTrainer(env, settings, policy=own).settings.policy.init_log_std == value


def test_settings_that_were_built_directly_are_explicit_too(env):
    settings = PPORunSettings(value=ValueSettings(kind="head"))
    with pytest.raises(UserError, match=r"value\.kind=head, but the baseline"):
        meta_mb.PPOTrainer(env, settings, processor=meta_mb.SampleProcessor())


def test_a_part_replaces_defaults(env):
    settings = METHODS["metrpo"].defaults(env.spec).merged({"total_steps": 7})
    policy = GaussianMLPPolicy(env.spec, PolicySettings(hidden_sizes=(3,)))
    assert meta_mb.METRPOTrainer(env, settings, policy=policy).settings.policy == policy.settings


def test_a_robot_gets_the_settings_that_train_would_give_it():
    settings = meta_mb.SACTrainer(Environment("Slider-v0", max_instances=1)).settings
    run = meta_mb.train(
        "sac", "Slider-v0", env_instances=1, callbacks=lambda x: x.stop(), quiet=True
    )
    assert settings.to_json() == meta_mb.runs.read_snapshot(run).record.settings
    assert (settings.record, settings.sampling.segment) == (True, None)


def test_memory_is_checked(env):
    with pytest.raises(UserError, match="would need at least"):
        meta_mb.SACTrainer(env, METHODS["sac"].settings().merged({"replay": {"capacity": 1e13}}))
