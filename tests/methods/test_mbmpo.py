"""MB-MPO's real episodes, and building its trainer by hand."""

import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, MBMPOTrainer, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.methods.mbmpo.collect import ADAPTED, MetaCollectStage
from meta_mb.methods.mbmpo.config import MBMPOSettings, MetaCollectSettings
from meta_mb.stages.channels import EPISODES, POLICY
from support import TINY, repeatable_rows
from toy_envs import Slider


def test_real_data_is_random_first_and_then_from_the_adapted_policies(rng):
    env = Environment("Slider-v0")
    quiet = PolicySettings(hidden_sizes=(), output_scale=0, init_log_std=-20, min_log_std=-20)
    policy = meta_mb.GaussianMLPPolicy(env.spec, quiet)
    before = policy.init(rng)
    after = repeat(before, 2) | {"b0": np.float32([[-1], [1]])}
    inbox = {POLICY: before, ADAPTED: {"before": before, "after": after, "steps": 1}}
    collect = MetaCollectSettings(episodes=5, random_rounds=1, unadapted_share=0.2)
    stage = MetaCollectStage(meta_mb.Sampler(env, policy), MBMPOSettings(collect=collect))
    assert stage.step(inbox).messages[EPISODES]["actions"].std(axis=2).min() > 0.5
    report = stage.step(inbox)
    episodes = report.messages[EPISODES]
    np.testing.assert_allclose(episodes["actions"].mean((1, 2, 3)), [3.5, 2, 5, 2, 5], atol=1e-5)
    returns = episodes["rewards"].sum(-1)[:, 0]
    np.testing.assert_equal(report.samples["Step_0-AverageReturn"], returns[:1])
    np.testing.assert_equal(report.samples["Step_1-AverageReturn"], returns[1:])
    assert report.real_steps == 100


def test_a_trainer_built_by_hand_counts_every_step_and_needs_its_parts_again():
    built = []

    def robot():
        built.append(Slider())
        return built[-1]

    class Zero:
        def values(self, batch, returns, params):
            return 0 * returns, 0 * returns

    settings = MBMPOSettings().merged(TINY | {"total_steps": 200, "final_episodes": 0})
    settings = settings.merged({"adaptation": {"steps": 2}, "evaluation": {"episodes": 0}})
    env = Environment(robot, horizon=20, max_instances=1)
    trainer = MBMPOTrainer(env, settings, processor=meta_mb.SampleProcessor(baseline=Zero()))
    run = trainer.train("run", quiet=True)
    last = repeatable_rows(run)[-1]
    assert [env.steps for env in built] == [last["n_timesteps"]]
    assert last["AverageReturn"] == last["Step_2-AverageReturn"] != last["Step_0-AverageReturn"]
    with pytest.raises(UserError, match=r"built by hand.*SampleProcessor"):
        meta_mb.resume(run)
    with pytest.raises(UserError, match="its own processor"):
        MBMPOTrainer(env, settings).resume(run)
    with pytest.raises(UserError, match=r"robot.*Pass it again"):
        meta_mb.evaluate(run)
    assert len(meta_mb.evaluate(run, 2, env=robot)["returns"]) == 2
    trainer.settings = trainer.settings.merged({"total_steps": 300})
    assert len(repeatable_rows(trainer.resume(run, quiet=True))) == 3
