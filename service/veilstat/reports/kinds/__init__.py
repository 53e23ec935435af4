"""A module for each kind, with `describe(request, result)`, and what those modules share."""
