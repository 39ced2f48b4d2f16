"""The model-based trainers' own settings, and building one by hand."""

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, METRPOTrainer, UserError
from meta_mb.algos import Update
from meta_mb.methods.metrpo.config import METRPOSettings
from meta_mb.runs import read_progress
from support import TINY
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


def test_the_log_shows_phases_model_error_and_imagined_beside_real_return(finished_run):
    *_, previous, last = read_progress(finished_run)
    assert 0 < last["CollectTime"] + last["FitTime"] + last["ImproveTime"] <= last["ItrTime"]
    assert 0 < last["ModelHoldoutError"] < 0.05
    assert previous["ImaginedReturn"] == pytest.approx(last["AverageReturn"], abs=7)
    assert -3 < last["Info-position"] < 3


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
