# The sample size at which an exact binomial test has its power from then on, with both power curves.
source("benchmarks/peers/timing.R")

plan <- function(if_no, if_yes, prevalence) {
  rate <- function(at) if_no + at * (if_yes - if_no)
  power <- function(n, at) pbinom(qbinom(0.975, n, if_no), n, rate(at), lower.tail = FALSE)
  truth <- rate(prevalence)
  rough <- ((1.96 * sqrt(if_no * (1 - if_no)) + 0.8416 * sqrt(truth * (1 - truth))) / (truth - if_no))^2
  # The exact size lies within a few steps of the count from the approximate one.
  sizes <- floor(rough - 1 / (truth - if_no)):ceiling(rough + 4 / (truth - if_no))
  n <- max(sizes[power(sizes, prevalence) < 0.8]) + 1
  forced <- 1 / (1 + exp(seq(0.4, 5.2, 0.2)))
  yes <- forced + prevalence * (1 - 2 * forced)
  list(
    n = n,
    by_n = power(ceiling(seq(0.1, 2.5, length.out = 25) * n), prevalence),
    by_prevalence = power(n, (1:25) / 25 * 2 * prevalence),
    variance = truth * (1 - truth) / (if_yes - if_no)^2,
    epsilon = max(log(if_yes / if_no), log((1 - if_no) / (1 - if_yes))),
    disclosure = prevalence * c((1 - if_yes) / (1 - truth), if_yes / truth),
    frontier = yes * (1 - yes) / (1 - 2 * forced)^2
  )
}

answer(lapply(given$prevalences, function(at) timed(function() plan(given$if_no, given$if_yes, at))))
