"""DHMBPO on Hopper. It takes every flag of `meta-mb train dhmbpo`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "dhmbpo", "--env", "Hopper-v5", *sys.argv[1:]]))
