"""Draw the learning curves of some runs: `meta-mb plot`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["plot", *sys.argv[1:]]))
