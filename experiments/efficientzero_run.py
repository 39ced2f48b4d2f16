"""EfficientZero on Pendulum-v1. It takes every flag of `meta-mb train efficientzero`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "efficientzero", "--env", "Pendulum-v1", *sys.argv[1:]]))
