"""RL² on Point2D. It takes every flag of `meta-mb train rl2`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "rl2", "--env", "MetaMB/Point2D-v0", *sys.argv[1:]]))
