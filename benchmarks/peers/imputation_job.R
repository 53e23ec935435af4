# A whole imputation by sex: 20 nests of 5 copies of both counts, and their pooled means.
# The parameters come from JAGS, as in the paper, or from the normal approximation to glm.nb.
source("benchmarks/peers/timing.R")
suppressMessages({library(MASS); library(rjags)})
surveys <- lapply(given[c("main", "validation")], function(table) {
  transform(read_columns(table), marital = factor(marital), age = (age - 48) / 18, educ = (educ - 13) / 3)
})
terms <- ~ age + educ + marital

by_glm <- function(rows, draws) {
  fit <- glm.nb(update(terms, partners ~ .), rows)
  list(beta = mvrnorm(draws, coef(fit), vcov(fit)),
       size = fit$theta * exp(rnorm(draws, 0, fit$SE.theta / fit$theta)))
}

by_jags <- function(rows, draws) {
  text <- "model {
    for (j in 1:p) { b[j] ~ dnorm(0, ifelse(j == 1, 0.04, 1)) }
    for (i in 1:n) { y[i] ~ dpois(exp(inprod(x[i, ], b))) } }"
  x <- model.matrix(terms, rows)
  data <- list(x = x, y = rows$partners, n = nrow(x), p = ncol(x))
  start <- list(b = unname(coef(glm.fit(x, data$y, family = poisson()))))
  model <- jags.model(textConnection(text), data, start, n.adapt = 100, quiet = TRUE)
  chain <- as.matrix(coda.samples(model, "b", 1000, progress.bar = "none"))
  list(beta = chain[sample(nrow(chain), draws), ], size = NULL)
}

draw <- function(x, model, which) {
  rate <- exp(tcrossprod(x, model$beta[which, ]))
  counts <- if (is.null(model$size)) rpois(length(rate), rate) else
    rnbinom(length(rate), rep(model$size[which], each = nrow(x)), mu = rate)
  matrix(counts, nrow(x))
}

# Comparability, predictive checks, the overlap of a regression's intervals, pMSE and risk.
evaluate <- function(own, x, models, copies) {
  both <- rbind(x, model.matrix(terms, own$validation))
  propensity <- glm.fit(both, as.numeric(seq_len(nrow(both)) <= nrow(x)), family = binomial())
  most <- function(rows) round(seq(1, rows, length.out = min(rows, 10000)))
  checks <- Map(function(rows, model) {
    rows <- rows[most(nrow(rows)), ]
    counts <- draw(model.matrix(terms, rows), model, 1:200)
    edge <- mean(rows$partners) + 2 * sd(rows$partners)
    cbind(colMeans(counts == 0), sqrt(colMeans(counts^2) - colMeans(counts)^2), colMeans(counts > edge))
  }, own, models)
  fits <- lm.fit(x, cbind(own$main$partners, copies$perturbed))
  tried <- most(nrow(x))
  real <- own$main$partners[tried]
  x <- x[tried, ]
  crossed <- model.matrix(~ (age + educ + marital)^2, own$main[tried, ])
  pmse <- sapply(1:5, function(copy) {
    stacked <- cbind(rbind(crossed, crossed), rbind(x, x) * c(real, copies$perturbed[tried, copy]))
    mean((glm.fit(stacked, rep(0:1, each = nrow(x)), family = binomial())$fitted.values - 0.5)^2)
  })
  guessed <- c(lapply(copies, function(each) each[tried, ]), list(draw(x, models$main, 1:100)))
  risk <- lapply(guessed, function(counts) {
    guesses <- apply(counts + 1L, 1, function(row) {
      seen <- tabulate(row)
      c(which.max(seen), which.max(cumsum(seen) >= 50)) - 1
    })
    c(mean(guesses[1, ] == real), mean(abs(guesses[2, ] - real)))
  })
  list(propensity$deviance, checks, fits$coefficients, colSums(fits$residuals^2), pmse, risk)
}

impute <- function(fit, evaluated) sapply(0:1, function(sex) {
  own <- lapply(surveys, function(rows) droplevels(rows[rows$sex == sex, ]))
  models <- lapply(own, fit, 200)
  x <- model.matrix(terms, own$main)
  copies <- list(corrected = draw(x, models$validation, rep(1:20, each = 5)), perturbed = draw(x, models$main, 1:100))
  if (evaluated) evaluate(own, x, models, copies)
  means <- matrix(colMeans(copies$corrected), 5)
  within <- mean(colMeans(copies$corrected^2) - means^2) / (nrow(x) - 1)
  variance <- within + 1.05 * var(colMeans(means)) - 1.2 * mean(apply(means, 2, var))
  c(corrected = mean(means), perturbed = mean(copies$perturbed), variance = variance)
})

set.seed(1)
answer(list(
  copies = timed(function() impute(by_glm, FALSE)),
  evaluated = timed(function() impute(by_glm, TRUE)),
  jags = if (given$jags) timed(function() impute(by_jags, FALSE))
))
