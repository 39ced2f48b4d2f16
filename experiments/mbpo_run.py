"""MBPO on InvertedPendulum. It takes every flag of `meta-mb train mbpo`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "mbpo", "--env", "InvertedPendulum-v5", *sys.argv[1:]]))
