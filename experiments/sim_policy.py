"""Play a snapshot in a window or, without a display, into a video file: `meta-mb play`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["play", *sys.argv[1:]]))
