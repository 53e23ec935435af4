# A whole job by nlm with steps capped at 1: all pairs and one rate of self-protection, from many
# starts, with standard errors and 95% profile-likelihood intervals for the prevalences and theta.
# Then the rest of a job: their profile curves, the odds ratios, and the fit without theta.
# nlm gets the analytic gradient, and each point of a profile starts from the one before.
files <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(files[1])

counts <- given$counts
k <- round(log2(length(counts)))
yes <- as.matrix(rev(expand.grid(rep(list(0:1), k))))
signs <- 1 - 2 * yes
pairs <- combn(k, 2)
model <- cbind(signs, signs[, pairs[1, ]] * signs[, pairs[2, ]])
transition <- Reduce(kronecker, rep(list(given$matrix), k))
terms <- seq_len(ncol(model))
last <- ncol(model) + 1
# Each pair's own table: which of its four cells each profile is in, and its three contrasts.
quarters <- lapply(seq_len(ncol(pairs)), function(pair) {
  outer(drop(yes[, pairs[, pair]] %*% 2:1), 0:3, "==") * 1
})
contrasts <- cbind(c(1, 1, -1, -1), c(1, -1, 1, -1), c(1, -1, -1, 1))

# The parameter `held` is left out of `free`. A held main effect is replaced by its question's
# prevalence, `share`, a held pair by its odds ratio, which is the odds of `share`, and a held logit
# of theta by that of `share`. Without the last parameter theta is 0.
minus_kernel <- function(free, held = 0, share = NA) {
  parameters <- if (held) append(free, qlogis(share), held - 1) else free
  true <- exp(drop(model %*% parameters[terms]))
  margin <- held > 0 && held <= k
  paired <- held > k && held < last
  if (margin) {
    has <- yes[, held]
    true <- true * c((1 - share) / sum(true * (1 - has)), share / sum(true * has))[has + 1]
  } else if (paired) {
    quarter <- quarters[[held - k]]
    both <- pairs[, held - k]
    table <- exp(drop(contrasts %*% c(parameters[both], parameters[held] / 4)))
    table <- table / sum(table)
    true <- true * drop(quarter %*% (table / drop(true %*% quarter)))
  } else {
    true <- true / sum(true)
  }
  evades <- length(parameters) == last
  theta <- if (evades) plogis(parameters[last]) else 0
  complying <- drop(transition %*% true)
  answers <- (1 - theta) * complying
  answers[1] <- answers[1] + theta

  weights <- counts / answers
  worth <- (1 - theta) * true * drop(weights %*% transition)
  mean_worth <- if (margin) {
    c(sum(worth * (1 - has)) / (1 - share), sum(worth * has) / share)[has + 1]
  } else if (paired) {
    by_quarter <- drop(worth %*% quarter)
    drop(quarter %*% (by_quarter / table))
  } else {
    sum(worth)
  }
  by_theta <- if (evades) theta * (1 - theta) * (weights[1] - sum(weights * complying))
  gradient <- c((worth - true * mean_worth) %*% model, by_theta)
  if (paired) gradient[both] <- (by_quarter - table * sum(worth)) %*% contrasts[, 1:2]
  value <- -sum(counts * log(answers))
  attr(value, "gradient") <- -(if (held) gradient[-held] else gradient)
  value
}

climb <- function(start, ...) {
  nlm(minus_kernel, start, ..., stepmax = 1, iterlim = 1000, check.analyticals = FALSE)
}

# nlm gives up after five steps of full length in a row, which it reports as code 5.
climb_to_top <- function(start, ...) {
  found <- climb(start, ...)
  for (again in 1:10) if (found$code == 5) found <- climb(found$estimate, ...)
  found
}

true_profiles <- function(parameters) proportions(exp(drop(model %*% parameters[terms])))

# A function from a share to its root deviance, which is nearly linear in it.
profile <- function(best, held) {
  point <- best$estimate
  if (held > k && held < last) {
    table <- drop(true_profiles(point) %*% quarters[[held - k]])
    point[pairs[, held - k]] <- log(table) %*% contrasts[, 1:2] / 4
  }
  point <- point[-held]
  function(share) {
    found <- climb_to_top(point, held = held, share = share)
    point <<- found$estimate
    sqrt(2 * max(found$minimum - best$minimum, 0))
  }
}

interval_end <- function(best, held, estimate, wald) {
  root_deviance <- profile(best, held)
  excess <- function(share) root_deviance(share) - qnorm(0.975)
  inner <- c(estimate, -qnorm(0.975))
  repeat {
    share <- min(max(inner[1] + wald, 1e-6), 1 - 1e-6)
    outer <- c(share, excess(share))
    if (outer[2] > 0) break
    if (abs(share - 0.5) > 0.5 - 2e-6) return(round(share))
    inner <- outer
    wald <- sign(wald) * max(abs(wald) / 2, 0.005)
  }
  ends <- if (wald > 0) rbind(inner, outer) else rbind(outer, inner)
  uniroot(excess, ends[, 1], f.lower = ends[1, 2], f.upper = ends[2, 2], tol = 1e-4)$root
}

# Rows of estimate, standard error and the interval's ends.
intervals <- function(best, held, shares, slopes) {
  se <- sqrt(rowSums((slopes %*% best$covariance) * slopes))
  ends <- function(side) mapply(interval_end, list(best), held, shares, side * qnorm(0.975) * se)
  unname(cbind(shares, se, ends(-1), ends(1)))
}

fit <- function(starts) {
  fits <- apply(starts, 1, climb_to_top)
  best <- fits[[which.min(sapply(fits, `[[`, "minimum"))]]
  slope <- function(parameters) attr(minus_kernel(parameters), "gradient")
  axes <- eigen(optimHess(best$estimate, minus_kernel, slope), symmetric = TRUE)
  firm <- axes$values > 1e-2
  best$covariance <- axes$vectors[, firm] %*% (t(axes$vectors[, firm]) / axes$values[firm])
  true <- true_profiles(best$estimate)
  shares <- drop(true %*% yes)
  slopes <- crossprod(yes * true, model) - shares %o% drop(true %*% model)
  if (ncol(starts) == last) {
    theta <- plogis(best$estimate[last])
    shares <- c(shares, theta)
    slopes <- rbind(cbind(slopes, 0), c(numeric(last - 1), theta * (1 - theta)))
  }
  best$held <- c(1:k, last)[seq_along(shares)]
  best$shares <- intervals(best, best$held, shares, slopes)
  best
}

# As shares: OR / (1 + OR).
odds_ratios <- function(best) {
  true <- true_profiles(best$estimate)
  parts <- sapply(quarters, function(quarter) {
    table <- drop(true %*% quarter)
    share <- plogis(sum(contrasts[, 3] * log(table)))
    c(share, share * (1 - share) * (contrasts[, 3] / table) %*% crossprod(quarter * true, model), 0)
  })
  intervals(best, k + seq_along(quarters), parts[1, ], t(parts[-1, ]))
}

# Five points on each side of each estimate, at about the deviances that veilstat traces.
curves <- function(best) {
  steps <- sqrt(c(1 / 40, 1 / 8, 1 / 3, 2 / 3, 1.6))
  side <- function(held, estimate, end) {
    sapply(pmax(estimate + steps * (end - estimate), 1e-6), profile(best, held))
  }
  mapply(side, best$held, best$shares[, 1], best$shares[, 3:4])
}

the_rest <- function(best) {
  curves(best)
  plain <- fit(given$starts_without_theta)
  list(odds_ratios = odds_ratios(best), uncorrected = plain$shares, value = -plain$minimum)
}

# The least of several runs, so that R has compiled the functions.
timed <- function(work) {
  times <- numeric(5)
  for (run in seq_along(times)) {
    times[run] <- sum(system.time(found <- suppressWarnings(work()))[c("user.self", "sys.self")])
  }
  c(found, seconds = min(times))
}

best <- timed(function() fit(given$starts))
answer <- list(
  value = -best$minimum, shares = best$shares, seconds = best$seconds,
  rest = timed(function() the_rest(best))
)
jsonlite::write_json(answer, files[2], digits = NA, auto_unbox = TRUE)
