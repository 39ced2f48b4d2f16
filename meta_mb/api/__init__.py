"""Train, resume, evaluate, load and play. `meta_mb` exports these modules' functions."""
