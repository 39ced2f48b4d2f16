"""Networks, as functions of explicit parameters and an array namespace."""
