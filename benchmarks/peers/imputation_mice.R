# 100 copies by mice: cart to perturb the main survey's values, and pmm to correct them.
source("benchmarks/peers/timing.R")

read_survey <- function(table) {
  rows <- read_columns(table)
  rows[given$factors] <- lapply(rows[given$factors], factor)
  rows
}
main <- read_survey(given$main)
validation <- read_survey(given$validation)

# One iteration is enough, as only one column is imputed.
impute <- function(data, method, where = is.na(data)) {
  sets <- mice::mice(data, m = 100, method = method, where = where, maxit = 1, printFlag = FALSE)
  mean(unlist(sets$imp$y))
}
everywhere <- matrix(rep(names(main) == "y", each = nrow(main)), nrow(main))

set.seed(1)
invisible(mice::mice(mice::nhanes, m = 1, maxit = 1, method = "cart", printFlag = FALSE))
answer(list(
  perturbing = timed(function() impute(main, "cart", everywhere)),
  correcting = timed(function() impute(rbind(transform(main, y = NA), validation), "pmm"))
))
