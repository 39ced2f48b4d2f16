"""SVG(1) on Reacher. It takes every flag of `meta-mb train svg`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "svg", "--env", "MetaMB/Reacher-v0", *sys.argv[1:]]))
