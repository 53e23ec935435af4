"""veilstat."""
