"""GAIL on Pendulum-v1, given `--demos FILE`. It takes every flag of `meta-mb train gail`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "gail", "--env", "Pendulum-v1", *sys.argv[1:]]))
