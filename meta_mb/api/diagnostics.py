"""Seeing how well a run's model predicts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import Trajectories, UserError
from meta_mb.core.arrays import Array, repeat
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.shortened import shortened
from meta_mb.evaluation.loading import load_policy
from meta_mb.evaluation.runner import Options, PolicyRunner
from meta_mb.evaluation.stored_model import given_rules, stored_model
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.policies.policy import OpenLoop, WorldModel
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs import read_snapshot
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.plots import PLOT_FORMATS, draw_frames, draw_predictions
from meta_mb.runs.snapshots import Snapshot
from meta_mb.samplers.sampler import Sampler
from meta_mb.stages.channels import MODEL


def diagnose(
    snapshot: PathLike,
    out: PathLike = "model.png",
    episodes: int = 5,
    *,
    steps: int = 50,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_instances: int | None = None,
    trust: bool = False,
    stochastic: bool = False,
    policy: TrainedPolicy | None = None,
) -> dict[str, list[float]]:
    """Plot the model's open-loop predictions of new episodes, and give their error by horizon.

    The result has three lists, for 1 to `steps` steps ahead, as root mean squares in standard
    deviations of the observations: the `error` of the members' mean, their `spread`, and the error
    of predicting `no_change`.

    Args:
        policy: Runs the episodes, in place of the snapshot's own.

    The other arguments are those of `evaluate`.
    """
    if isinstance(snapshot, TrainedPolicy):
        raise UserError("the model is in the run, so name that too: diagnose(run, policy=...)")
    options = Options(episodes, seed, stochastic, steps=steps)
    runner = PolicyRunner(
        policy or snapshot, options, env, env_kwargs, horizon, env_instances, trust
    )
    check_output(Path(out), PLOT_FORMATS)
    stored = read_snapshot(snapshot, f"executor/slots/{MODEL.name}/")
    if stored.arrays:
        found = _ensembles_open_loop(stored, runner)
    else:
        own = (
            runner.trained
            if policy is None
            else load_policy(snapshot, networks=policy.parts.networks)
        )
        if not isinstance(own.policy, WorldModel):
            raise UserError(
                f"this snapshot of {stored.record.method} holds no dynamics model that predicts "
                "observations"
            )
        found = own.policy.open_loop(own.params, _episodes(runner), options.steps, runner.rng)
    first, batch = np.s_[..., : stored.spec.plain.observation_size], found.batch  # no history
    plain = {x: getattr(batch, x)[first] for x in ("observations", "next_observations")}
    found = found._replace(batch=batch._replace(**plain), predicted=found.predicted[first])
    return _drawn(Path(out), found)


def _ensembles_open_loop(stored: Snapshot, runner: PolicyRunner) -> OpenLoop:
    from meta_mb.dynamics.open_loop import open_loop  # this loads TensorFlow

    networks, components = runner.trained.parts.networks, stored.record.components
    for role in ("model_network", "encoder_network"):
        if role in components and role not in networks.by_role():
            raise UserError(
                f"the snapshot holds the weights of a {components[role]}, whose code is not "
                "stored. Pass it as policy=load_policy(snapshot, networks=...)"
            )
    params = stored.arrays["executor"]["slots"][MODEL.name]["message"]
    if (model := runner.own_part("model", stored, reward=_unused, terminated=_unused)) is None:
        rules = dict.fromkeys(given_rules(stored.spec, params), _unused)
        model = stored_model(stored.spec, stored.record.settings["model"], networks, rules)
    batch = _episodes(runner)
    ahead = min(runner.options.steps, int(batch.valid.sum(axis=-1).max()))
    inputs = model.elites(params), batch.observations[0], batch.actions[0]
    return OpenLoop(batch, open_loop(model, *inputs, ahead), ahead)


def _episodes(runner: PolicyRunner) -> Trajectories:
    with runner.open() as environment:
        tasks, trained = runner.tasks(environment, None, 1), runner.trained
        limited = shortened(environment, runner.limits(environment, is_slow=True)[0])
        return Sampler(limited, trained.policy).sample(
            repeat(trained.params, 1),
            tasks or 1,
            runner.options.episodes or 1,
            runner.rng,
            not runner.options.stochastic,
        )


def _drawn(out: Path, found: OpenLoop) -> dict[str, list[float]]:
    batch, predicted, ahead, frames = found
    if frames:
        draw_frames(out, *frames)
        return _by_horizon(batch, predicted, ahead, batch.next_observations[batch.valid].std() or 1)
    scale = RunningMeanStd.of(batch.next_observations[batch.valid]).scale()
    errors, shown = _by_horizon(batch, predicted, ahead, scale), min(ahead, batch.valid[0, 0].sum())
    real = np.concatenate([batch.observations[0, 0, :1], batch.next_observations[0, 0, :shown]])
    draw_predictions(out, real, predicted[:, 0, :shown], errors)
    return errors


def _unused(obs: Array, action: Array, next_obs: Array, xp: Any) -> Array:
    return xp.zeros_like(obs[..., 0])


def _by_horizon(
    batch: Trajectories, predicted: np.ndarray, ahead: int, scale: Any
) -> dict[str, list[float]]:
    real, valid = batch.next_observations[0], batch.valid[0]
    since = np.arange(valid.shape[-1]) % ahead
    misses = {
        "error": predicted.mean(axis=0) - real,
        "spread": predicted.std(axis=0),
        "no_change": batch.observations[0][:, np.arange(len(since)) - since] - real,
    }
    return {
        name: [
            float(np.sqrt(np.mean((x[valid & (since == k)] / scale) ** 2))) for k in range(ahead)
        ]
        for name, x in misses.items()
    }
