"""`python -m meta_mb` is `meta-mb`."""

import sys

from meta_mb.cli import main

if __name__ == "__main__":
    sys.exit(main())
