"""Requests and results: one module for each analysis."""

describe_fields = True
"""Whether fields get their docstrings as descriptions, which only the API's docs show.

Pydantic parses the source for them. A command saves that by setting this before any schema loads.
"""
