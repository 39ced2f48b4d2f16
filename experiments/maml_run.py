"""MAML on HalfCheetahRandDirec. It takes every flag of `meta-mb train maml`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "maml", "--env", "MetaMB/HalfCheetahRandDirec-v0", *sys.argv[1:]]))
