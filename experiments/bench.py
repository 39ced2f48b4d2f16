"""Speed benchmarks. Run them on an otherwise idle machine; docs/results.md explains each."""

import argparse
import importlib
import json

from machine import hardware

BENCHMARKS = (
    "meta-step",
    "sampler",
    "promp-iteration",
    "peers",
    "planner",
    "search",
    "plot",
    "first-action",
    "async",
    "soak",
    "two-nodes",
    "relay",
)
_MODULES = {"async": "asynchronous"}  # `async` is a keyword


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags = parser.parse_args()
    module = importlib.import_module(
        f"speed.{_MODULES.get(flags.name, flags.name).replace('-', '_')}"
    )
    result = {"benchmark": flags.name, **module.measure(), "hardware": hardware()}
    lines = [
        f"{key}: {x:.4g}" if isinstance(x, float) else f"{key}: {x}" for key, x in result.items()
    ]
    print(json.dumps(result) if flags.json else "\n".join(lines))


if __name__ == "__main__":
    main()
