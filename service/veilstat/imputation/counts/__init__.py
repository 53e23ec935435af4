"""The parametric families: Bayesian count regressions, as in the paper."""
