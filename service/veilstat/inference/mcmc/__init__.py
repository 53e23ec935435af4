"""Markov chain Monte Carlo for any log density with a gradient and a mode."""
