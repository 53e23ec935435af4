# The thesis's method: nlm on the kernel of the log-likelihood, with steps capped at 1.
# Each case has a design, an order, a self-protection model, and a row of counts for each start.
files <- commandArgs(trailingOnly = TRUE)
cases <- jsonlite::fromJSON(files[1], simplifyDataFrame = FALSE)$cases

fit_case <- function(case) {
  k <- round(log2(ncol(case$counts)))
  yes <- as.matrix(rev(expand.grid(rep(list(0:1), k))))
  signs <- 1 - 2 * yes
  terms <- unlist(lapply(seq_len(case$order), combn, x = k, simplify = FALSE), recursive = FALSE)
  model <- sapply(terms, function(term) apply(signs[, term, drop = FALSE], 1, prod))
  transition <- Reduce(kronecker, rep(list(case$matrix), k))
  traits <- rowSums(yes)
  evasion <- switch(case$self_protection,
    basic = matrix(1, 2^k),
    two_parameter = cbind(1, traits > 0),
    multiple_parameter = cbind(1, traits)
  )
  lambda <- seq_len(ncol(model))

  minus_kernel <- function(parameters, counts) {
    true <- exp(model %*% parameters[lambda])
    true <- true / sum(true)
    theta <- plogis(evasion %*% parameters[-lambda])
    answers <- transition %*% ((1 - theta) * true)
    answers[1] <- answers[1] + sum(theta * true)
    -sum(counts * log(answers))
  }
  fit <- function(row) {
    found <- nlm(minus_kernel, case$starts[row, ],
      counts = case$counts[row, ], stepmax = 1, iterlim = 1000
    )
    -found$minimum
  }
  time <- system.time(values <- suppressWarnings(sapply(seq_len(nrow(case$starts)), fit)))
  list(seconds = time[["user.self"]] + time[["sys.self"]], values = I(values))
}

jsonlite::write_json(lapply(cases, fit_case), files[2], digits = NA, auto_unbox = TRUE)
