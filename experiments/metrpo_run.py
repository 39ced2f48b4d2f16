"""ME-TRPO on HalfCheetah. It takes every flag of `meta-mb train metrpo`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    task = ["--env", "MetaMB/HalfCheetah-v0", "--horizon", "200"]
    sys.exit(main(["train", "metrpo", *task, *sys.argv[1:]]))
