"""Other people's data, as our steps."""
