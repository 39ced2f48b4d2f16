"""Seeing how well a run's model predicts."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from meta_mb.api.run_evaluations import run_folders
from meta_mb.core import Trajectories, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.history import episode_rows, with_history
from meta_mb.datasets.reading import read_steps, unbounded
from meta_mb.environments.environment import Environment
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.shortened import shortened
from meta_mb.evaluation.loading import load_policy
from meta_mb.evaluation.runner import Options, PolicyRunner
from meta_mb.evaluation.stored_model import given_rules, stored_model, unused_rule
from meta_mb.networks.context import CONTEXT
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.policies.policy import OpenLoop, WorldModel
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs import read_snapshot
from meta_mb.runs.comparison import curve_panels
from meta_mb.runs.episodes import as_rows, joined
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.plots import PLOT_FORMATS, Style, draw_curves, draw_frames, draw_predictions
from meta_mb.runs.results import paths_of, read_runs
from meta_mb.runs.snapshots import LATEST, Snapshot, has_runs_below
from meta_mb.samplers.sampler import Sampler
from meta_mb.stages.channels import MODEL

_AHEAD, _ERROR = "steps ahead", "error, in standard deviations"
_MOST_STEPS = 1000


def diagnose(
    snapshot: PathLike | Sequence[PathLike],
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
    names: Sequence[str] | None = None,
    by_observation: bool = False,
    log_y: bool = False,
    data: PathLike | None = None,
) -> dict[str, Any]:
    """Plot the model's open-loop predictions of new episodes, and give their error by horizon.

    The result has three lists, for 1 to `steps` steps ahead, as root mean squares in standard
    deviations of the observations: the `error` of the members' mean, their `spread`, and the error
    of predicting `no_change`.

    Args:
        snapshot: Given a list of runs, or a folder of them, the plot compares their errors, with
            intervals over seeds. The result then has each one's by its folder.
        policy: Runs the episodes, in place of the snapshot's own.
        names: Of the observations; by default the environment's `observation_names`, or its keys.
        by_observation: Also give each observation's error, by its name.
        log_y: Give the errors a logarithmic axis.
        data: Stored episodes to predict, in place of new ones. A run that has no environment
            takes its own data by default.

    The other arguments are those of `evaluate`.
    """
    if isinstance(snapshot, TrainedPolicy):
        raise UserError("the model is in the run, so name that too: diagnose(run, policy=...)")
    options, paths = Options(episodes, seed, stochastic, steps=steps), paths_of(snapshot)

    def measured(run: Path) -> _Measured:
        stored = read_snapshot(run, f"executor/slots/{MODEL.name}/")
        has_env = env or stored.record.settings["env"] or "env" in stored.record.components
        if source := data or (not has_env and stored.record.settings["data"]):
            check_output(Path(out), PLOT_FORMATS)
            networks = policy.parts.networks if policy else STOCK
            return _on_data(stored, Path(source), options, names, networks)
        runner = PolicyRunner(
            policy or run, options, env, env_kwargs, horizon, env_instances, trust
        )
        check_output(Path(out), PLOT_FORMATS)
        return _measured(run, stored, runner, names, is_own=policy is None)

    if len(paths) == 1 and not has_runs_below(paths[0]):
        found = measured(paths[0])
        found.draw(Path(out), log_y)
        return found.result(by_observation)
    results = {}
    for run in (folders := run_folders(paths)):
        try:
            if not (run / LATEST).exists():
                raise _NoModelError(f"{run} has no snapshot yet")
            results[run] = measured(run).result(by_observation)
        except _NoModelError as error:
            if run == folders[-1] and not results:
                raise
            warnings.warn(f"{run} is left out: {error}", stacklevel=1)
    _compare(results, Path(out), log_y)
    return {str(run): result for run, result in results.items()}


class _NoModelError(UserError):
    """There is nothing to diagnose."""


class _Measured(NamedTuple):
    """Predictions without the history, and the names of what they predict."""

    found: OpenLoop
    names: Sequence[str]

    def result(self, by_observation: bool = False) -> dict[str, Any]:
        batch, predicted, ahead, frames = self.found
        real = batch.next_observations[batch.valid]
        scale = (real.std() or 1) if frames else RunningMeanStd.of(real).scale()
        squares = _squares_by_horizon(batch, predicted, ahead, scale)
        result = {name: np.sqrt(x.mean(axis=-1)).tolist() for name, x in squares.items()}
        if by_observation and not frames:
            each = np.sqrt(squares["error"]).T.tolist()
            result["by_observation"] = dict(zip(self.names, each, strict=True))
        return result

    def draw(self, out: Path, log_y: bool) -> None:
        batch, predicted, ahead, frames = self.found
        if frames:
            draw_frames(out, *frames)
            return
        shown = min(ahead, batch.valid[0, 0].sum())
        steps = batch.observations[0, 0, :1], batch.next_observations[0, 0, :shown]
        real, members = np.concatenate(steps), predicted[:, 0, :shown]
        draw_predictions(out, real, members, self.result(), self.names, log_y)


def _measured(
    run: Path, stored: Snapshot, runner: PolicyRunner, names: Sequence[str] | None, is_own: bool
) -> _Measured:
    own = runner.trained
    if stored.arrays:
        model = runner.own_part("model", stored, reward=unused_rule, terminated=unused_rule)
        predict = _ensembles_open_loop(stored, own.parts.networks, model)
    else:
        own = own if is_own else load_policy(run, networks=own.parts.networks)
        if not isinstance(own.policy, WorldModel):
            raise _NoModelError(
                f"this snapshot of {stored.record.method} holds no dynamics model that predicts "
                "observations"
            )
        predict = partial(own.policy.open_loop, own.params)
    size = stored.spec.plain.observation_size
    with runner.open() as environment:
        if names is None and environment.first.has_wrapper_attr("observation_names"):
            own_names = [*environment.first.get_wrapper_attr("observation_names")]
            names = own_names if len(set(own_names)) == size else None  # a wrapper may add some
        names = _names(names, stored)
        batch = _episodes(runner, environment)
    return _without_history(predict(batch, runner.options.steps, runner.rng), names)


def _on_data(
    stored: Snapshot, path: Path, options: Options, names: Sequence[str] | None, networks: Networks
) -> _Measured:
    """On the data's last episodes, each up to a limit."""
    if not stored.arrays or "model" in stored.contents.own_parts or stored.record.settings["prior"]:
        raise _NoModelError("stored data can test only a stock ensemble, of a run with no prior")
    steps = with_history(stored.spec, read_steps(path, unbounded(stored.spec))[0])
    last = [*episode_rows(steps)][-(options.episodes or 1) :]
    pieces = [{k: x[rows][-_MOST_STEPS:] for k, x in steps.items()} for rows in last]
    predict = _ensembles_open_loop(stored, networks)
    found = predict(as_rows(joined(pieces)), options.steps, None)
    return _without_history(found, _names(names, stored))


def _names(given: Sequence[str] | None, stored: Snapshot) -> list[str]:
    names = [*map(str, given or stored.spec.names_of_observations())]
    if not len(names) == len(set(names)) == (size := stored.spec.plain.observation_size):
        raise UserError(f"there are {size} observations, so give as many different names")
    return names


def _without_history(found: OpenLoop, names: Sequence[str]) -> _Measured:
    size = len(names)
    plain = {x: getattr(found.batch, x)[..., :size] for x in ("observations", "next_observations")}
    found = found._replace(
        batch=found.batch._replace(**plain), predicted=found.predicted[..., :size]
    )
    return _Measured(found, names)


def _compare(results: Mapping[Path, Mapping[str, Any]], out: Path, log_y: bool) -> None:
    runs = []
    for run in read_runs(results, ["n_timesteps"]):
        errors = results[run.log.parent]["error"]
        table = pd.DataFrame({_AHEAD: np.arange(1, len(errors) + 1), _ERROR: errors})
        runs.append(run._replace(progress=table))
    panels, width = curve_panels(runs, _AHEAD, [_ERROR], None)
    draw_curves(out, _AHEAD, panels, Style(log_y=log_y), width)


def _ensembles_open_loop(
    stored: Snapshot, networks: Networks, model: Any = None
) -> Callable[..., OpenLoop]:
    from meta_mb.dynamics.open_loop import open_loop  # this loads TensorFlow

    components = stored.record.components
    for role in ("model_network", "encoder_network"):
        if role in components and role not in networks.by_role():
            raise UserError(
                f"the snapshot holds the weights of a {components[role]}, whose code is not "
                "stored. Pass it as policy=load_policy(snapshot, networks=...)"
            )
    params = stored.arrays["executor"]["slots"][MODEL.name]["message"]
    if model is None:
        rules = dict.fromkeys(given_rules(stored.spec, params), unused_rule)
        model = stored_model(stored.spec, stored.record.settings["model"], networks, rules)

    def predict(batch: Trajectories, steps: int, rng: np.random.Generator) -> OpenLoop:
        ahead = min(steps, int(batch.valid.sum(axis=-1).max()))
        states = batch.observations[0]
        if model.context_size:  # a policy that infers no code leaves the task unknown
            unknown = np.zeros((*batch.valid.shape, model.context_size))
            states = np.concatenate([states, batch.extras.get(CONTEXT, unknown)[0]], axis=-1)
        inputs = model.elites(params), states, batch.actions[0]
        return OpenLoop(batch, open_loop(model, *inputs, ahead), ahead)

    return predict


def _episodes(runner: PolicyRunner, environment: Environment) -> Trajectories:
    tasks, trained = runner.tasks(environment, None, 1), runner.trained
    limited = shortened(environment, runner.limits(environment, is_slow=True)[0])
    return Sampler(limited, trained.policy).sample(
        repeat(trained.params, 1),
        tasks or 1,
        runner.options.episodes or 1,
        runner.rng,
        not runner.options.stochastic,
    )


def _squares_by_horizon(
    batch: Trajectories, predicted: np.ndarray, ahead: int, scale: Any
) -> dict[str, np.ndarray]:
    """Mean squares, as `[steps ahead, observation]`."""
    real, valid = batch.next_observations[0], batch.valid[0]
    since = np.arange(valid.shape[-1]) % ahead
    misses = {
        "error": predicted.mean(axis=0) - real,
        "spread": predicted.std(axis=0),
        "no_change": batch.observations[0][:, np.arange(len(since)) - since] - real,
    }
    return {
        name: np.array([np.mean((x[valid & (since == k)] / scale) ** 2, 0) for k in range(ahead)])
        for name, x in misses.items()
    }
