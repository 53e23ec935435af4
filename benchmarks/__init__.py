"""Timings beside peers, and coverage studies."""
