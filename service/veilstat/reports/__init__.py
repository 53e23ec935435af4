"""A result as an HTML page, plots and tables."""
