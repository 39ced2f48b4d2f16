"""Optimisers, as functions from old parameters to new ones."""
