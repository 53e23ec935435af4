"""The latent-class model evaluated by row: regression with randomized responses.

A trait (`traits`) is mixed over an emission (`emissions`), each fed by linear predictors (`parts`).
`models` puts them together, `estimators` fits them, and `fit.fit_regression` reports on the fit.
"""
