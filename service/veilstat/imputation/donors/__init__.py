"""The family of tilted donors: a row draws a donor's value, and its covariates tilt the odds."""
