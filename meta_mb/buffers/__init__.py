"""Stores of real experience."""
