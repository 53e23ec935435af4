"""Freshly drawn requests for each analysis, at three sizes."""
