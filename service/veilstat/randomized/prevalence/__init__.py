"""The prevalence of one trait: overall and in subgroups, from any sample."""
