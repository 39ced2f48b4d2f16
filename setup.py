"""For tools that expect this file. The package is described in pyproject.toml."""

from setuptools import setup

setup()
