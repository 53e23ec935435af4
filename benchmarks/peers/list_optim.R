# Imai's constrained model of a list with three control items, from several starts.
source("benchmarks/peers/timing.R")
data <- as.data.frame(given$columns)
x <- cbind(1, scale(data[given$predictors]))
trait <- seq_len(ncol(x))

log_likelihood <- function(parameters) {
  has <- data$treat * plogis(x %*% parameters[trait])
  control <- plogis(x %*% parameters[-trait])
  sum(log(has * dbinom(data$y - 1, 3, control) + (1 - has) * dbinom(data$y, 3, control)))
}

answer(timed(function() {
  set.seed(1)
  fits <- lapply(seq_len(given$starts), function(start) {
    from <- rnorm(2 * ncol(x), sd = 0.5 * (start > 1))
    optim(from, log_likelihood, method = "BFGS", control = list(fnscale = -1, maxit = 500))
  })
  best <- fits[[which.max(sapply(fits, `[[`, "value"))]]
  optimHess(best$par, log_likelihood)
  best$value
}))
