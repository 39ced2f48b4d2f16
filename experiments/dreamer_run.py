"""Dreamer on Pendulum-v1. It takes every flag of `meta-mb train dreamer`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dreamer", "--env", "Pendulum-v1", *sys.argv[1:]]))
