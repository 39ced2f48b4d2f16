"""Learning from images, and the games."""

import numpy as np
import onnxruntime
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.api import training
from meta_mb.core import METHODS
from meta_mb.stages.channels import POLICY
from meta_mb.trainers.resolution import resolved
from meta_mb.workers.inline import InlineExecutor
from support import trial

QUIET = {"final_episodes": 0, "evaluation": {"episodes": 0}, "quiet": True}
GRID = {"shape": (8, 8, 2), "dtype": "bool"}
SHORT = {"sampling": {"copies": 8, "segment": 16}, "advantages": {"discount": 0.5}}
REPLAY = {"replay": {"warm_up": 100, "minibatch_size": 16}, "sampling": {"rounds": 2}}
REPLAY["algo"] = {"hidden_sizes": [32], "discount": 0.5}


def score(run):
    return meta_mb.evaluate(run, 20)["mean_return"]


def test_ppo_reads_an_image_beside_a_vector_and_a_clone_of_it_exports():
    kind = {"env": "Lamps-v0", "env_kwargs": GRID | {"beside": True}}
    more = {"policy": {"hidden_sizes": [32]}, "algo": {"learning_rate": 3e-3, "minibatch_size": 32}}
    run = meta_mb.train("ppo", total_steps=5000, **kind, **SHORT, **QUIET, **more)
    assert score(run) == 2
    meta_mb.collect(run, "demos.npz", 50)
    clone = meta_mb.train("bc", data="demos.npz", total_steps=300, **kind, **QUIET)
    assert score(clone) == 2
    assert meta_mb.export(clone, "clone.onnx")["difference"] == 0


@pytest.mark.parametrize("kind", [{"discrete": False, "shape": (1, 32, 32)}, GRID])
def test_sac_learns_with_a_shared_encoder_for_either_kind_of_action(kind):
    run = meta_mb.train("sac", "Lamps-v0", env_kwargs=kind, total_steps=300, **REPLAY, **QUIET)
    assert score(meta_mb.resume(run, 400, quiet=True)) == 2
    meta_mb.export(run, "policy.onnx")
    obs = np.random.default_rng(0).integers(2, size=(3, *kind["shape"]))
    [action] = onnxruntime.InferenceSession("policy.onnx").run(
        None, {"observation": np.float32(obs)}
    )
    np.testing.assert_allclose(
        action, meta_mb.load_policy(run).predict(obs, deterministic=True)[0], atol=1e-5
    )


def test_muzero_with_noisy_networks_learns_from_binary_planes():
    settings = QUIET | {"env": "Lamps-v0", "env_kwargs": GRID, "total_steps": 1500}
    settings |= {"search": {"simulations": 6}, "sampling": {"rounds": 5}}
    settings["policy"] = {"hidden_sizes": [64], "latent_size": 32, "noisy_std": 0.3}
    settings["replay"] = {"warm_up": 100, "minibatch_size": 16, "updates_per_step": 0.5}
    settings["algo"] = {"unroll": 2, "reanalysed": 4, "learning_rate": 2e-3, "schedule": "constant"}
    policy = meta_mb.load_policy(run := meta_mb.train("muzero", **settings))
    assert score(run) == 2
    first = policy.policy.init(np.random.default_rng(0))
    assert not np.array_equal(policy.params["prior_w0_std"], first["prior_w0_std"])


@pytest.mark.parametrize("shape", [(4, 36, 36), (36, 40), (2, 36, 36, 3)])
@pytest.mark.parametrize("name", ["a2c", "gail", "dreamer", "rl2"])
def test_the_other_learners_act_on_any_layout(name, shape, rng):
    method = METHODS[name]
    settings = method.settings().merged({k: x for k, x in trial(name)[0].items() if k != "env"})
    with meta_mb.Environment("Lamps-v0", {"shape": shape}, num_levels=2) as env:
        trainer = method.trainer_class()(env, settings)
        params = InlineExecutor(trainer.stages()).latest(POLICY)
        evaluator = trainer.evaluation().evaluator(env, trainer.policy, None)
        assert evaluator.run(params, None, 0, 2, rng).returns.shape == (1, 1, 2)
    assert [key for key in params if key.startswith(("encoder.", "see0"))]


def test_a_state_space_method_names_those_that_take_images():
    with pytest.raises(UserError, match=r"hold an image; for those use .*dreamer.*sac"):
        meta_mb.train("dhmbpo", "Lamps-v0", env_kwargs={"discrete": False})


@pytest.mark.parametrize(("method", "sticky"), [("ppo", 0.25), ("efficientzero", 0)])
def test_atari_gets_its_preset_and_its_wrappers(method, sticky, monkeypatch, rng):
    def look(env, settings, folder, *rest):
        assert (folder.record.preset, env.spec.layout["box"]) == ("atari", [4, 84, 84])
        ale = env.first.unwrapped.ale
        assert ale.getFloat("repeat_action_probability") == sticky
        env.first.reset(seed=0)
        before = ale.getEpisodeFrameNumber()
        env.first.step(0)
        return ale.getEpisodeFrameNumber() - before, settings.step_limits.final

    monkeypatch.setattr(training, "_run", look)
    assert meta_mb.train(method, "ALE/Pong-v5") == (4, None)


def test_a_named_preset_keeps_its_values_and_a_game_its_wrappers(monkeypatch):
    monkeypatch.setattr(training, "_run", lambda env, settings, *rest: (env.spec.layout, settings))
    layout, settings = meta_mb.train("muzero", "ALE/Pong-v5", preset="paper")
    assert (layout["box"], settings.replay.minibatch_size) == ([4, 84, 84], 1024)
    settings = meta_mb.train("efficientzero", "ALE/Pong-v5", preprocessing="atari")[1]
    assert (settings.policy.encoder, settings.replay.random_shift) == ("impala", 4)


def test_cloning_takes_large_images_but_not_in_another_layout():
    np.savez("log.npz", **logged_lamps((3, 72, 72)))
    brief = QUIET | {"data": "log.npz", "total_steps": 1}
    with pytest.raises(UserError, match="has images of the shape"):
        meta_mb.train("bc", "Lamps-v0", env_kwargs={"shape": (72, 72, 3)}, **brief)
    assert meta_mb.load_policy(meta_mb.train("bc", **brief)).policy.images[0].sides == (72, 72)


def logged_lamps(shape):
    obs, rest = (
        np.zeros((8, *shape), np.uint8),
        dict.fromkeys(["terminated", "truncated"], np.ones(8)),
    )
    return {"observations": obs, "next_observations": obs, "actions": np.arange(8) % 2} | rest


def test_minatar_is_registered_and_seen_as_planes():
    with meta_mb.Environment("MinAtar/Breakout-v1") as env:
        assert [(x.sides, x.planes) for x in env.spec.images] == [((10, 10), 4)]


@pytest.mark.parametrize(("shape", "is_grid"), [((10, 10, 4), True), ((32, 32), False)])
def test_only_a_grid_gets_the_defaults_for_grids(shape, is_grid):
    with meta_mb.Environment("Lamps-v0", {"shape": shape}) as env:
        zero, muzero, ppo = (
            resolved(METHODS[name].settings().merged({"total_steps": 3_000_000}), env, {}).algo
            for name in ("efficientzero", "muzero", "ppo")
        )
    assert (zero.weight_decay > 0, muzero.weight_decay > 0) == (is_grid, is_grid)
    assert (muzero.consistency_weight, ppo.schedule_steps) == (0, 3_000_000)
    assert ppo.entropy_weight == (0.03 if is_grid else 0.01)
