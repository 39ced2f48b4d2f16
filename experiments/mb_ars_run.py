"""Model-based ARS on Reacher. It takes every flag of `meta-mb train mb-ars`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "mb-ars", "--env", "MetaMB/Reacher-v0", *sys.argv[1:]]))
