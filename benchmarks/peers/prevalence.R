# A forced-response prevalence by the survey package, with its design already built.
source("benchmarks/peers/timing.R")
suppressMessages(library(survey))
rows <- read_columns(given$table)

rows$score <- (rows$answer - given$if_no) / (given$if_yes - given$if_no)
designs <- list(
  weights = svydesign(~1, weights = ~weight, data = rows),
  clusters = svydesign(~cluster, strata = ~stratum, weights = ~weight, data = rows, nest = TRUE)
)
means <- function(sampling, by) {
  overall <- svymean(~score, designs[[sampling]])
  each <- if (by) svyby(~score, ~region, designs[[sampling]], svymean)
  unname(cbind(c(coef(overall), each$score), c(SE(overall), each$se)))
}

answer(lapply(seq_len(nrow(given$cases)), function(case) {
  with(given$cases[case, ], timed(function() means(sampling, by)))
}))
