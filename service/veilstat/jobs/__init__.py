"""The queue and the fit processes."""
