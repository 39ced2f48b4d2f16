"""PETS on Pendulum. It takes every flag of `meta-mb train pets`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "pets", "--env", "Pendulum-v1", *sys.argv[1:]]))
