"""The one training loop, and the bases from which methods compose their stages."""
