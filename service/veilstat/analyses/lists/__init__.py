"""What a prevalence and a regression share of a list experiment: its reading and its checks."""
