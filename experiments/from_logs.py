"""From the logs of a poor controller to a good one, and the learned model as a tool.

The plant is `GasHeader`, in pascals and with a dead time. Rows go to `results/from-logs-*.csv`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

import meta_mb
from controllers import SCORING_SEEDS, Predict, env_id, episodes, mean_return, pid
from machine import commit, hardware
from meta_mb.runs import read_progress
from scores import keep

PLANT, LOGGED_EPISODES, NOISE = "GasHeader", 125, 5.0  # 5000 steps; percent of the valve's opening
POOR_GAINS = (0.8, 0.3, 0.02, 0.3, 0.3)


def noisy(predict: Predict, seed: int) -> Predict:
    rng = np.random.default_rng(seed)

    def act(obs: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        actions, state = predict(obs, state)
        return np.clip(actions + NOISE * rng.standard_normal(actions.shape), 0, 100), state

    return act


_proportional = pid(PLANT, POOR_GAINS)


def prior(observation: np.ndarray) -> np.ndarray:
    """The poor controller's feed-forward and P terms: a prior keeps no state."""
    return _proportional(observation[None], None)[0][0]


def gap_closed(policy: meta_mb.TrainedPolicy, poor: Predict) -> dict[str, float]:
    def act(obs: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return policy.predict(obs, state, deterministic=True)

    before, after, tuned = (mean_return(PLANT, x, SCORING_SEEDS) for x in (poor, act, pid(PLANT)))
    returns = {"return": round(after), "poor": round(before), "tuned": round(tuned)}
    return {"score": round((after - before) / (tuned - before), 3), **returns}


def offline(method: str, seed: int, out: Path) -> dict[str, Any]:
    first = 10_000 * (1 + seed)
    poor = noisy(pid(PLANT, POOR_GAINS), seed)
    steps: Any = episodes(PLANT, poor, range(first, first + LOGGED_EPISODES))
    np.savez(data := Path(f"{out}.npz"), **steps)
    run = meta_mb.train(method, data=data, offline=True, seed=seed, out=out)
    estimate = json.loads((run / "final.json").read_text())["estimate"]
    return gap_closed(meta_mb.load_policy(run), poor) | {"estimate": round(estimate)}


def with_prior(method: str, seed: int, out: Path) -> dict[str, Any]:
    how: Any = {"prior": "from_logs:prior", "total_steps": 5000, "record": True, "seed": seed}
    run = meta_mb.train(method, env_id(PLANT), out=out, **how)
    files = sorted((run / "episodes").glob("*.npz"))
    returns = np.concatenate([np.load(x)["rewards"] for x in files]).reshape(-1, 40).sum(axis=1)

    def alone(obs: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return _proportional(obs, None)

    own = episodes(PLANT, alone, range(len(returns)))["rewards"].reshape(-1, 40).sum(axis=1)
    worst = {"worst_episode": round(returns.min()), "priors_worst": round(own.min())}
    steps = {"real_steps": int(read_progress(run)[-1]["n_timesteps"])}
    return gap_closed(meta_mb.load_policy(run, prior=prior), alone) | worst | steps


def as_a_tool(method: str, seed: int, out: Path) -> dict[str, Any]:
    """A damped mass on a spring, with noise, from 2000 steps of random forces."""
    a, b, rng = (
        np.array([[0.95, 0.2], [-0.1, 0.8]]),
        np.array([[0.1], [0.5]]),
        np.random.default_rng(seed),
    )

    def step(x: np.ndarray, u: np.ndarray) -> np.ndarray:
        return x @ a.T + u @ b.T + 0.01 * rng.standard_normal(x.shape)

    def logged() -> Any:
        u, x = rng.uniform(-1, 1, (2000, 1)), [np.zeros(2)]
        for force in u:
            x.append(step(x[-1], force))
        ends = dict.fromkeys(("terminated", "truncated"), np.zeros(2000, bool))
        return {
            "observations": np.array(x[:-1]),
            "actions": u,
            "next_observations": np.array(x[1:]),
        } | ends

    np.savez(data := Path(f"{out}.npz"), **logged())
    model, new = (
        meta_mb.load_model(meta_mb.train(method, data=data, offline=True, seed=seed, out=out)),
        logged(),
    )
    mean, std = model.predict(new["observations"], new["actions"])
    errors = [
        np.linalg.norm(x - y) / np.linalg.norm(y)
        for x, y in zip(model.linearize([0, 0], [0]), (a, b), strict=True)
    ]

    def cost(obs: Any, action: Any, next_obs: Any, xp: Any) -> Any:
        return xp.square(next_obs[..., 0] - 1)

    def positions(*constraints: Any) -> np.ndarray:
        mpc, x, state = meta_mb.MPC(model, cost, constraints), [np.zeros(2)], None
        for _ in range(400):
            action, state = mpc.predict(x[-1], state)
            x.append(step(x[-1], action))
        return np.array(x)[1:, 0]

    held = positions(lambda obs, action, next_obs, xp: next_obs[..., 0] - 0.5)
    figures = {
        "score": np.mean(np.abs(new["next_observations"] - mean) < 1.645 * std),
        "error_of_a": errors[0],
        "error_of_b": errors[1],
        "broken_without": np.mean(positions() > 0.5),
        "broken": np.mean(held > 0.5),
        "median_position": np.median(held),
    }
    return {name: round(float(x), 3) for name, x in figures.items()}


def main() -> None:
    parts = {"offline": offline, "prior": with_prior, "tool": as_a_tool}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("method")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where run folders go")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    flags = parser.parse_args()
    flags.runs.mkdir(parents=True, exist_ok=True)
    for seed in flags.seeds:
        out = flags.runs / f"from-logs-{flags.part}-{flags.method}-{commit()}-seed{seed}"
        env = "a linear system" if flags.part == "tool" else env_id(PLANT)
        row = {"method": flags.method, "env": env, "seed": seed} | parts[flags.part](
            flags.method, seed, out
        )
        row["command"] = (
            f"python experiments/from_logs.py {flags.part} {flags.method} --seeds {seed}"
        )
        row |= {"commit": commit(), "hardware": hardware()}
        keep(
            row,
            flags.results / f"from-logs-{flags.part}.csv",
            flags.runs / ".results.lock",
            ["method"],
        )
        print(row)


if __name__ == "__main__":
    main()
