# A regression on each copy of a release, pooled by mice.
arguments <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(arguments[1])
suppressMessages(library(mice))
seconds <- function(work) sum(system.time(work)[1:2])

release <- read.csv(given$release, na.strings = "", stringsAsFactors = TRUE)
copies <- split(release[release$.imp > 0, ], release$.imp[release$.imp > 0])
formula <- partners_perturbed ~ age + educ + marital
models <- list(
  linear = function(copy) lm(formula, copy),
  poisson = function(copy) glm(formula, poisson, copy)
)
regressions <- lapply(models, function(model) {
  taken <- seconds(pooled <- pool.syn(as.mira(lapply(copies, model)))$pooled)
  list(seconds = taken, estimate = pooled$estimate[2])
})

jsonlite::write_json(regressions, arguments[2], auto_unbox = TRUE, digits = NA)
