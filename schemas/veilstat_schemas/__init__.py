"""Requests and results: one module for each analysis."""
