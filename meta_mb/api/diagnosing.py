"""Seeing how well a run's model predicts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.api.loading import load_policy
from meta_mb.api.stored_model import given_rules, stored_model
from meta_mb.api.tryout import Options, Tryout
from meta_mb.core import Trajectories, UserError
from meta_mb.core.arrays import Array, repeat
from meta_mb.environments import EnvFactory
from meta_mb.networks.moments import Moments
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs import read_snapshot
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.plots import PLOT_FORMATS, draw_frames, draw_predictions
from meta_mb.samplers import Sampler
from meta_mb.stages import MODEL

_SEEN, _DRAWS, _FILMED = 5, 5, 3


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

    The result has three lists, for 1 to `steps` steps ahead, as root mean squares in deviations
    of the observations: the `error` of the members' mean, their `spread`, and the error of
    predicting `no_change`.

    Args:
        policy: Runs the episodes, in place of the snapshot's own.

    The other arguments are those of `evaluate`.
    """
    options = Options(episodes, seed, stochastic, steps=steps)
    tryout = Tryout(policy or snapshot, options, env, env_kwargs, horizon, env_instances, trust)
    check_output(Path(out), PLOT_FORMATS)
    stored = read_snapshot(snapshot, f"executor/slots/{MODEL.name}/")
    if stored.record.method == "dreamer":
        return _diagnose_dreamer(load_policy(snapshot), _episodes(tryout), tryout, Path(out))
    if not stored.arrays:
        raise UserError(
            f"this snapshot of {stored.record.method} holds no dynamics model that predicts "
            "observations"
        )
    params = stored.arrays["executor"]["slots"][MODEL.name]["message"]
    model = stored_model(stored, dict.fromkeys(given_rules(stored.spec, params), _unused))
    batch = _episodes(tryout)
    from meta_mb.dynamics.open_loop import open_loop  # this loads TensorFlow

    ahead = min(options.steps, int(batch.valid.sum(axis=-1).max()))
    predicted = open_loop(
        model, model.elites(params), batch.observations[0], batch.actions[0], ahead
    )
    return _drawn(Path(out), batch, predicted, ahead)


def _episodes(tryout: Tryout) -> Trajectories:
    with tryout.open() as environment:
        tasks, trained = tryout.tasks(environment, None, 1), tryout.trained
        return Sampler(environment, trained.policy).sample(
            repeat(trained.params, 1),
            tasks or 1,
            tryout.options.episodes or 1,
            tryout.rng,
            not tryout.options.stochastic,
        )


def _diagnose_dreamer(
    trained: TrainedPolicy, batch: Trajectories, tryout: Tryout, out: Path
) -> dict[str, list[float]]:
    """It sees each episode's beginning. Draws of its random state stand in for members."""
    policy: Any = trained.policy
    held = policy.settings.action_repeat
    decisions = batch.valid.sum(axis=-1)[0] // held
    if not decisions.min():
        raise UserError("an episode ended within its first action, so there is nothing to predict")
    seen = min(_SEEN, decisions.min())
    ahead = min(tryout.options.steps, decisions.max() - seen + 1)
    before, after = (np.s_[:, :, first::held] for first in (0, held - 1))
    obs, actions = batch.observations[before][0], policy.spec.encode(batch.actions[before][0])
    inputs = trained.params, obs[:, :seen], actions[:, : seen - 1 + ahead], tryout.rng
    predicted = np.stack([policy.foresee(*inputs) for _ in range(_DRAWS)])
    later = np.s_[:, :, seen - 1 : seen - 1 + ahead]
    batch = batch._replace(
        observations=np.float32(obs[None][later]),
        next_observations=np.float32(batch.next_observations[after][later]),
        valid=batch.valid[after][later],
    )
    if not policy.senses.shape:
        return _drawn(out, batch, predicted, ahead)
    shown = batch.valid[0, :_FILMED].sum(axis=-1).min()
    real = np.concatenate([obs[:, :seen], batch.next_observations[0, :, :shown]], axis=1)
    real, imagined = (policy.senses.images(x[:_FILMED]) for x in (real, predicted[0]))
    draw_frames(out, real, imagined, seen)
    return _by_horizon(batch, predicted, ahead, batch.next_observations[batch.valid].std() or 1)


def _drawn(
    out: Path, batch: Trajectories, predicted: np.ndarray, ahead: int
) -> dict[str, list[float]]:
    scale = Moments.of(batch.next_observations[batch.valid]).scale()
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
