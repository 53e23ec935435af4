# Analyses under successive-difference replicate weights, by the survey package.
source("benchmarks/peers/timing.R")
suppressMessages(library(survey))
rows <- read_columns(given$table)
rows$score <- (rows$answer - given$if_no) / (given$if_yes - given$if_no)

design <- timed(function() {
  svrepdesign(
    data = rows, weights = ~weight, repweights = "repwt[0-9]+", type = "successive-difference", mse = TRUE
  )
})
figures <- function(...) do.call(rbind, lapply(list(...), function(x) unname(cbind(coef(x), SE(x)))))
d <- design$value
cases <- list(
  overall = function() figures(svymean(~score, d)),
  subgroups = function() figures(svymean(~score, d), svyby(~score, ~region, d, svymean, covmat = TRUE)),
  totals = function() {
    svymean(~score, d)
    svyby(~score, ~region, d, svymean, covmat = TRUE)
    figures(svytotal(~score, d), svyby(~score, ~region, d, svytotal))
  },
  regression = function() figures(svyglm(direct ~ x + z, d, family = quasibinomial))
)
answer(list(design = design$seconds, cases = lapply(cases, timed)))
