"""A curriculum of five BabyAI levels. It takes every flag of `meta-mb train curriculum`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "curriculum", "--env", "MetaMB/BabyAI-v0", *sys.argv[1:]]))
