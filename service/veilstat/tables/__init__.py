"""Uploaded bytes to typed columns."""
