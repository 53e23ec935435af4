# A forced-response prevalence: by the survey package, and by a script in plain R.
source("benchmarks/peers/timing.R")
suppressMessages(library(survey))
rows <- read_columns(given$table)

# For each domain: its size, rate of yes, that rate's variance, Kish's effect and degrees of freedom.
rates <- function(rows, sampling, domain = NULL) {
  count <- if (is.null(domain)) 1L else max(domain)
  n <- if (is.null(domain)) nrow(rows) else tabulate(domain)
  if (sampling == "simple") {
    yes <- (if (is.null(domain)) sum(rows$answer) else tabulate(domain[rows$answer == 1L], count)) / n
    return(list(n = n, yes = yes, variance = yes * (1 - yes) / n, kish = 1, df = Inf))
  }
  w <- rows$weight
  if (sampling == "weights") {
    yes <- sum(w * rows$answer) / sum(w)
    variance <- sum((w * (rows$answer - yes))^2) / sum(w)^2 * n / (n - 1)
    return(list(n = n, yes = yes, variance = variance, kish = n * sum(w^2) / sum(w)^2, df = n - 1))
  }
  width <- max(rows$cluster) + 1L
  key <- rows$stratum * width + rows$cluster
  if (count > 1) key <- key * count + domain - 1L
  sums <- rowsum(cbind(w, w * rows$answer, w^2), key, reorder = FALSE)
  key <- unique(key)
  own <- key %% count + 1L
  stratum <- key %/% count %/% width + 1L
  drawn <- tabulate(unique(key %/% count) %/% width + 1L)
  totals <- rowsum(sums, own)
  yes <- totals[, 2] / totals[, 1]
  scores <- (sums[, 2] - yes[own] * sums[, 1]) / totals[own, 1]
  pair <- (stratum - 1L) * count + own - 1L
  by_stratum <- rowsum(cbind(scores, scores^2, 1), pair, reorder = FALSE)
  pair <- unique(pair)
  m <- drawn[pair %/% count + 1L]
  squares <- (by_stratum[, 2] - (m > 1) * by_stratum[, 1]^2 / m) * m / pmax(m - 1, 1)
  by_domain <- rowsum(cbind(squares, by_stratum[, 3] - 1), pair %% count)
  list(n = n, yes = yes, variance = by_domain[, 1], kish = n * totals[, 3] / totals[, 1]^2,
       df = by_domain[, 2])
}

# Estimates, errors and Clopper-Pearson intervals, joined with the likelihood ratio's at 0.
intervals <- function(found, low, high) with(found, {
  effect <- variance / (yes * (1 - yes) / n)
  people <- n * yes * (1 - yes) / (1 - 3 * yes * (1 - yes))
  effect <- effect + pmax(1 - people / kish / 30, 0) * pmax(kish - effect, 0)
  size <- n / effect / (qt(0.975, df) / qnorm(0.975))^2
  figures <- cbind(yes, lower = qbeta(0.025, size * yes, size * (1 - yes) + 1),
                   upper = qbeta(0.975, size * yes + 1, size * (1 - yes)), low, high, size)
  for (row in which(figures[, "yes"] <= figures[, "low"])) {
    own <- as.list(figures[row, ])
    excess <- function(rate) {
      2 * own$size * (own$yes * log(own$low / rate) + (1 - own$yes) * log((1 - own$low) / (1 - rate))) - 3.841459
    }
    figures[row, "upper"] <- max(own$upper, uniroot(excess, c(own$low, 1 - 1e-9), tol = 1e-7)$root)
  }
  span <- figures[, "high"] - figures[, "low"]
  moment <- (figures[, 1:3, drop = FALSE] - figures[, "low"]) / span
  cbind(moment = moment[, 1], se = sqrt(variance) / span, pmin(pmax(moment, 0), 1))
})

script <- function(sampling, by) {
  complying <- 1 - c(0, 0.05, 0.1, 0.2, 0.3)
  overall <- rates(rows, sampling)
  found <- intervals(lapply(overall, rep, 5), given$if_no * complying, given$if_yes * complying)
  if (!by) return(found[1, , drop = FALSE])
  rbind(found[1, ], intervals(rates(rows, sampling, rows$region + 1L), given$if_no, given$if_yes))
}

rows$score <- (rows$answer - given$if_no) / (given$if_yes - given$if_no)
designs <- lapply(c(weights = "weights", clusters = "clusters"), function(sampling) {
  if (sampling == "weights") return(svydesign(~1, weights = ~weight, data = rows))
  svydesign(~cluster, strata = ~stratum, weights = ~weight, data = rows, nest = TRUE)
})
package <- function(sampling, by) {
  overall <- svymean(~score, designs[[sampling]])
  each <- if (by) svyby(~score, ~region, designs[[sampling]], svymean)
  cbind(c(coef(overall), each$score), c(SE(overall), each$se))
}

answer(lapply(seq_len(nrow(given$cases)), function(case) with(given$cases[case, ], list(
  script = timed(function() unname(script(sampling, by))),
  package = if (sampling != "simple") timed(function() unname(package(sampling, by)))
))))
