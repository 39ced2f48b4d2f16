"""Loading a snapshot, and running its policy to score, adapt or show it."""
