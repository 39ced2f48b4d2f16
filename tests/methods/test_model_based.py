"""The model-based trainers' own settings, and building one by hand."""

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, MBMPOTrainer, METRPOTrainer, UserError
from meta_mb.algos import Update
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.methods.mbmpo.collect import ADAPTED, MetaCollectStage
from meta_mb.methods.mbmpo.config import MBMPOSettings, MetaCollectSettings
from meta_mb.methods.metrpo.config import METRPOSettings
from meta_mb.runs import read_progress
from meta_mb.stages.channels import EPISODES, POLICY
from support import TINY, repeatable_rows
from toy_envs import Slider


def schedule(iteration=0, **changes):
    trainer = METRPOTrainer(Environment("Slider-v0"), METRPOSettings().merged(changes))
    return "".join(name[0] for name in trainer.schedule(iteration))


def test_the_schedule_follows_the_settings():
    model = {"max_epochs": 3}
    assert schedule(model=model, collect={"rounds": 2}, improve={"steps": 4}) == "ccfffiiii"
    assert schedule(model=model, improve={"steps": 7, "interleave": True}) == "cfiifiifiii"
    ramp = {"steps": 2, "final_steps": 10, "ramp_iterations": 4}
    assert [schedule(i, improve=ramp).count("i") for i in range(6)] == [2, 4, 6, 8, 10, 10]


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


def test_the_log_shows_phases_model_error_and_imagined_beside_real_return(finished_run):
    *_, previous, last = read_progress(finished_run)
    assert 0 < last["CollectTime"] + last["FitTime"] + last["ImproveTime"] <= last["ItrTime"]
    assert 0 < last["ModelHoldoutError"] < 0.05
    assert previous["ImaginedReturn"] == pytest.approx(last["AverageReturn"], abs=7)
    assert -3 < last["Info-position"] < 3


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


def test_the_record_of_a_hand_built_trainer_is_true():
    class Mine(METRPOTrainer):
        pass

    env, settings = Environment("Slider-v0"), METRPOSettings().merged(TINY | {"total_steps": 1})
    with pytest.raises(UserError, match="horizon=5, but the Environment was built with 20"):
        Mine(env, settings.merged({"horizon": 5}))
    model = meta_mb.DynamicsEnsemble(env.spec, settings.model.merged({"max_epochs": 1}))
    with pytest.raises(UserError, match=r"model\.max_epochs=2, but the model was built with 1"):
        Mine(env, settings, model=model)
    unsaid = {name: x for name, x in TINY.items() if name != "model"} | {"total_steps": 1}
    settings = METRPOSettings().merged(unsaid).merged({"improve": {"steps": 0}})
    run = Mine(env, settings, model=model).train(quiet=True)
    assert read_progress(run)[0]["ModelEpochs"] == 1
    assert meta_mb.load_policy(run).record.settings["model"]["max_epochs"] == 1
    with pytest.raises(UserError, match=r"built by hand, with trainer=.*Mine"):
        meta_mb.resume(run)


class Stuck(meta_mb.TRPO):
    """Sets the n-th policy that it meets to a constant push, which is the best for the second."""

    met = 0

    def init(self, params):
        self.met += 1
        return {"push": np.float32([{2: -1}.get(self.met, 1)])}

    def update(self, params, state, batch, rng):
        return Update(params | {"b1": state["push"]}, state, {})


def test_a_rival_takes_over_only_if_it_imagines_more():
    env = Environment("Slider-v0")
    settings = METRPOSettings().merged(TINY | {"total_steps": 300})
    settings = settings.merged({"improve": {"steps": 2, "rivals": 2, "rival_gap": 2}})
    algo = Stuck(meta_mb.GaussianMLPPolicy(env.spec, settings.policy))
    run = METRPOTrainer(env, settings, algo=algo).train(quiet=True)
    assert algo.met == 3
    assert [row["PolicyRestarts"] for row in read_progress(run)] == [1, 1, 1]
    assert meta_mb.load_policy(run).params["b1"] == -1


@pytest.mark.parametrize(("method", "rollouts"), [("metrpo", 12), ("mbmpo", 32)])
def test_a_model_that_always_diverges_is_counted_and_never_moves_the_policy(method, rollouts):
    class Undefined(Slider):
        """Its reward agrees with real steps, so the model keeps it, but is NaN when imagined."""

        def reward(self, obs, action, next_obs, xp):
            return super().reward(obs, action, next_obs, xp) * (1 if xp is np else np.nan)

    settings = TINY | {"improve": {"steps": 2, "tasks": 2, "rollouts": 3}, "total_steps": 200}
    run = meta_mb.train(method, Undefined, horizon=20, quiet=True, **settings)
    assert [row["DivergedRollouts"] for row in read_progress(run)] == [rollouts, 2 * rollouts]
    assert not meta_mb.load_policy(run).params["b1"].any()


def test_a_reward_function_that_contradicts_the_environment_gets_a_warning():
    def wrapped():
        return gym.wrappers.TransformReward(gym.make("Slider-v0"), lambda reward: -reward)

    settings = TINY | {"improve": {"steps": 0}, "total_steps": 1}
    with pytest.warns(UserWarning, match="reward.. disagrees"):
        meta_mb.train("metrpo", wrapped, quiet=True, **settings)
