# The regressions that glm cannot fit, as the rr and RRreg packages fit theirs: a general optimiser
# and the covariance from its Hessian. Each is written for its one model and data, with an analytic
# gradient that shares its work with the value.
paths <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(paths[1])
data <- as.data.frame(given$columns)
forced <- rbind(c(5 / 6, 1 / 12), c(1 / 6, 11 / 12)) # answer by true status

profile_chances <- function(answers, profiles) {
  Reduce(`*`, lapply(seq_along(answers), function(j) forced[answers[[j]] + 1, profiles[, j] + 1]))
}

self_protection <- function() {
  answers <- data[given$response]
  k <- length(answers)
  profiles <- as.matrix(expand.grid(rep(list(0:1), k)))
  pairs <- combn(k, 2, function(j) profiles[, j[1]] * profiles[, j[2]])
  chances <- profile_chances(answers, profiles)
  evasive <- rowSums(answers) == 0
  x <- model.matrix(~x, data)
  z <- model.matrix(~ x + male, data)
  own <- seq_len(2 * k)
  paired <- 2 * k + seq_len(ncol(pairs))
  ones <- rep(1, 2^k)
  list(start = c(rep(c(-1.5, 0), k), rep(0.3, ncol(pairs)), -1.5, 0, 0), at = function(b) {
    by_profile <- tcrossprod(matrix(b[own], 2), profiles)
    by_profile[1, ] <- by_profile[1, ] + pairs %*% b[paired]
    prior <- exp(x %*% by_profile)
    joint <- prior * chances
    total <- drop(prior %*% ones)
    compliant <- drop(joint %*% ones) / total
    rate <- 1 / (1 + exp(-drop(z %*% b[-c(own, paired)])))
    value <- (1 - rate) * compliant + rate * evasive
    list(sum(log(value)), function() {
      weight <- (1 - rate) / (value * total)
      slopes <- crossprod(x * weight, joint) - crossprod(x * (weight * compliant), prior)
      by_rate <- (evasive - compliant) * rate * (1 - rate) / value
      c(slopes %*% profiles, slopes[1, ] %*% pairs, crossprod(z, by_rate))
    })
  })
}

multinomial <- function() {
  chances <- profile_chances(data[given$response], rbind(c(0, 0), c(1, 0), c(1, 1)))
  first <- chances[, 1]
  others <- chances[, -1]
  x <- model.matrix(~x, data)
  list(start = c(-1, 0, -1, 0), at = function(b) {
    odds <- exp(x %*% matrix(b, 2))
    joint <- odds * others
    total <- 1 + drop(odds %*% c(1, 1))
    evidence <- first + drop(joint %*% c(1, 1))
    list(sum(log(evidence / total)), function() c(crossprod(x, joint / evidence - odds / total)))
  })
}

one_sayers <- function() {
  if_yes <- ifelse(data$answer == 1, data$p, 1 - data$p)
  if_no <- 1 - if_yes
  gap <- if_yes - if_no
  evasive <- data$answer == 0
  x <- model.matrix(~x, data)
  z <- model.matrix(~male, data)
  list(start = c(-1, 0, -1.5, 0), at = function(b) {
    trait <- 1 / (1 + exp(-drop(x %*% b[1:2])))
    rate <- 1 / (1 + exp(-drop(z %*% b[3:4])))
    compliant <- if_no + gap * trait
    value <- compliant + rate * (evasive - compliant)
    list(sum(log(value)), function() {
      weight <- (1 - rate) / value
      c(
        crossprod(x, weight * gap * trait * (1 - trait)),
        crossprod(z, weight * rate * (evasive - compliant))
      )
    })
  })
}

linear_outcome <- function() {
  chances <- forced[data$answer + 1, ]
  if_no <- chances[, 1]
  if_yes <- chances[, 2]
  x <- model.matrix(~x, data)
  list(start = c(-1, 0, 0, 0, 0, 0), at = function(b) {
    odds <- exp(drop(x %*% b[1:2]))
    sd <- exp(b[6])
    low <- (data$y - drop(x %*% b[3:4])) / sd
    high <- low - b[5] / sd
    yes <- odds * if_yes * exp(-0.5 * high * high)
    evidence <- if_no * exp(-0.5 * low * low) + yes
    list(sum(log(evidence / (1 + odds))) - nrow(x) * log(sd * sqrt(2 * pi)), function() {
      posterior <- yes / evidence
      c(
        crossprod(x, posterior - odds / (1 + odds)),
        crossprod(x, low - posterior * b[5] / sd) / sd,
        sum(posterior * high) / sd,
        sum(low * low + posterior * (high * high - low * low)) - nrow(x)
      )
    })
  })
}

fit <- function(optimiser, starts) {
  model <- get(given$model)()
  seen <- NULL
  last <- NULL
  at <- function(b) {
    if (!identical(b, seen)) {
      seen <<- b + 0
      last <<- model$at(b)
    }
    last
  }
  value <- function(b) -at(b)[[1]]
  gradient <- function(b) -at(b)[[2]]()
  set.seed(1)
  size <- length(model$start)
  ends <- lapply(seq_len(starts), function(k) {
    optimiser(model$start + (k > 1) * rnorm(size) / sqrt(size), value, gradient)
  })
  found <- if (starts > 1) ends[[which.min(sapply(ends, value))]] else ends[[1]]
  # Forward differences of the gradient take half the evaluations of optimHess.
  base <- gradient(found)
  steps <- diag(1e-6, length(found))
  hessian <- apply(steps, 2, function(step) (gradient(found + step) - base) / 1e-6)
  list(covariance = solve((hessian + t(hessian)) / 2), log_likelihood = -value(found))
}

optimisers <- list(
  BFGS = function(start, value, gradient) {
    control <- list(fnscale = nrow(data) / 50, maxit = 1000)
    optim(start, value, gradient, method = "BFGS", control = control)$par
  },
  `L-BFGS-B` = function(start, value, gradient) {
    optim(start, value, gradient, method = "L-BFGS-B", control = list(maxit = 1000, lmm = 20))$par
  }
)

# R's clock ticks in milliseconds, so a quick fit is timed many at a time.
timed <- function(optimiser, starts) {
  batch <- ceiling(given$batch / starts)
  seconds <- Inf
  for (attempt in seq_len(if (starts > 10) 1 else 3)) {
    spent <- system.time(for (i in seq_len(batch)) model <- fit(optimiser, starts), FALSE)
    seconds <- min(seconds, sum(spent[c("user.self", "sys.self")]) / batch)
  }
  list(seconds = seconds, log_likelihood = model$log_likelihood)
}
single <- lapply(optimisers, timed, 1)
fastest <- which.min(sapply(single, `[[`, "seconds"))
answer <- list(one = single[[fastest]], as_many = timed(optimisers[[fastest]], given$starts))
jsonlite::write_json(answer, paths[2], auto_unbox = TRUE, digits = NA)
