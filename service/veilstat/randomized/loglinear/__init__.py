"""The log-linear model of true profiles, seen through designs and self-protection."""
