"""Regression with randomized responses.

Every model is P(answer) = Σ P(true state) P(answer | true state): a trait (`traits`) mixed over an
emission (`emissions`), each fed by linear predictors (`parts`). `models` puts them together,
`maximum` finds the highest point of their likelihood, and `fit.fit_regression` reports on it.
"""
