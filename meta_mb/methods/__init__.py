"""A folder for each method or close family. None imports another; see docs/extending.md."""
