# A whole job by nlm with steps capped at 1: all pairs and one rate of self-protection, from many
# starts, with standard errors and 95% profile-likelihood intervals for the prevalences and theta.
# nlm gets the analytic gradient, and each point of a profile starts from the one before.
files <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(files[1])

counts <- given$counts
k <- round(log2(length(counts)))
yes <- as.matrix(rev(expand.grid(rep(list(0:1), k))))
signs <- 1 - 2 * yes
model <- cbind(signs, combn(k, 2, function(pair) signs[, pair[1]] * signs[, pair[2]]))
transition <- Reduce(kronecker, rep(list(given$matrix), k))
last <- ncol(model) + 1

# The parameter `held` is left out of `free`. A held main effect is replaced by its question's
# prevalence, `share`, and a held logit of theta by that of `share`.
minus_kernel <- function(free, held = 0, share = NA) {
  parameters <- if (held) append(free, qlogis(share), held - 1) else free
  true <- exp(drop(model %*% parameters[-last]))
  margin <- held > 0 && held < last
  if (margin) {
    has <- yes[, held]
    true <- true * c((1 - share) / sum(true * (1 - has)), share / sum(true * has))[has + 1]
  } else {
    true <- true / sum(true)
  }
  theta <- plogis(parameters[last])
  complying <- drop(transition %*% true)
  answers <- (1 - theta) * complying
  answers[1] <- answers[1] + theta

  weights <- counts / answers
  worth <- (1 - theta) * true * drop(weights %*% transition)
  mean_worth <- if (margin) {
    c(sum(worth * (1 - has)) / (1 - share), sum(worth * has) / share)[has + 1]
  } else {
    sum(worth)
  }
  by_theta <- theta * (1 - theta) * (weights[1] - sum(weights * complying))
  gradient <- c((worth - true * mean_worth) %*% model, by_theta)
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

# The root deviance is nearly linear in the share, so the root is sought on that scale.
interval_end <- function(best, held, estimate, wald) {
  point <- best$estimate[-held]
  excess <- function(share) {
    found <- climb_to_top(point, held = held, share = share)
    point <<- found$estimate
    sqrt(2 * max(found$minimum - best$minimum, 0)) - qnorm(0.975)
  }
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

job <- function() {
  fits <- apply(given$starts, 1, climb_to_top)
  best <- fits[[which.min(sapply(fits, `[[`, "minimum"))]]
  slope <- function(parameters) attr(minus_kernel(parameters), "gradient")
  hessian <- optimHess(best$estimate, minus_kernel, slope)
  true <- exp(drop(model %*% best$estimate[-last]))
  true <- true / sum(true)
  shares <- c(true %*% yes, plogis(best$estimate[last]))
  slopes <- rbind(
    cbind(crossprod(yes * true, model) - shares[1:k] %o% drop(true %*% model), 0),
    c(numeric(last - 1), shares[k + 1] * (1 - shares[k + 1]))
  )
  se <- sqrt(diag(slopes %*% solve(hessian, t(slopes))))
  ends <- function(side) {
    wald <- side * qnorm(0.975) * se
    mapply(interval_end, list(best), c(1:k, last), shares, wald)
  }
  list(value = -best$minimum, shares = unname(cbind(shares, se, ends(-1), ends(1))))
}

# The least of several runs, so that R has compiled the functions.
times <- numeric(5)
for (run in seq_along(times)) {
  times[run] <- sum(system.time(found <- suppressWarnings(job()))[c("user.self", "sys.self")])
}
jsonlite::write_json(c(found, seconds = min(times)), files[2], digits = NA, auto_unbox = TRUE)
