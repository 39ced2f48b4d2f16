"""One module for each benchmark of `bench.py`, with a function `measure`."""
