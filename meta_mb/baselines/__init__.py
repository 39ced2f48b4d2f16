"""Estimates of a state's value, which take variance out of policy gradients."""
