"""The `meta-mb` command: flags in, messages out."""

from meta_mb.cli.main import main
