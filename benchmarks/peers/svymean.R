# survey's mean of the unbiased scores, timed with and without building the design.
files <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(files[1])
suppressMessages(library(survey))
rows <- as.data.frame(given$columns)
rows$score <- (rows$answer - given$if_no) / (given$if_yes - given$if_no)
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

measure <- function(clustered) {
  building <- seconds(design <- if (clustered) {
    svydesign(~cluster, strata = ~stratum, weights = ~weight, data = rows, nest = TRUE)
  } else {
    svydesign(~1, weights = ~weight, data = rows)
  })
  estimating <- seconds(mean <- svymean(~score, design))
  list(building = building, estimating = estimating, estimate = coef(mean)[[1]], se = SE(mean)[[1]])
}

jsonlite::write_json(lapply(c(FALSE, TRUE), measure), files[2], digits = NA, auto_unbox = TRUE)
