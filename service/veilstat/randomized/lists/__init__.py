"""List experiments: one random arm counts some control items, and another those and one more."""
