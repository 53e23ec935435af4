# A simulation study as a loop over nlm, with steps capped at 1, for four questions with all pairs.
# Each survey is fitted with and without self-protection, and so is one table drawn from the latter.
# Coverage takes one more fit for each quantity, held at its true value.
files <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(files[1])
set.seed(1)

yes <- as.matrix(rev(expand.grid(rep(list(0:1), 4))))
signs <- 1 - 2 * yes
model <- cbind(signs, combn(4, 2, function(pair) signs[, pair[1]] * signs[, pair[2]]))
transition <- Reduce(kronecker, rep(list(given$matrix), 4))

profiles <- function(parameters) {
  true <- exp(model %*% parameters[1:10])
  true / sum(true)
}
answers <- function(true, theta) {
  chances <- (1 - theta) * (transition %*% true)
  chances[1] <- chances[1] + theta
  chances
}
plain <- function(parameters, counts) -sum(counts * log(transition %*% profiles(parameters)))
basic <- function(parameters, counts) {
  -sum(counts * log(answers(profiles(parameters), plogis(parameters[11]))))
}
shares <- function(parameters) c(crossprod(yes, profiles(parameters)), plogis(parameters[11]))
held <- function(parameters, counts, which) {
  basic(parameters, counts) + 1e6 * (shares(parameters)[which] - truth[which])^2
}
fit <- function(f, start, ...) suppressWarnings(nlm(f, start, ..., stepmax = 1, iterlim = 1000))
both <- function(counts) list(fit(plain, start[1:10], counts), fit(basic, start, counts))
ratio <- function(fits) 2 * (fits[[1]]$minimum - fits[[2]]$minimum)
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

truth <- c(crossprod(yes, given$profiles), given$theta)
chances <- answers(given$profiles, given$theta)
start <- fit(basic, c(rep(0, 10), -2), given$n * chances + 0.3)$estimate
tables <- rmultinom(given$surveys, given$n, chances)

testing <- seconds({
  fits <- apply(tables, 2, both)
  null <- sapply(fits, function(each) {
    ratio(both(rmultinom(1, given$n, transition %*% profiles(each[[1]]$estimate))))
  })
})
covering <- seconds(covered <- sapply(seq_along(fits), function(survey) {
  deviance <- sapply(1:5, function(which) {
    2 * (fit(held, start, tables[, survey], which)$minimum - fits[[survey]][[2]]$minimum)
  })
  deviance <= qchisq(0.95, 1)
}))

jsonlite::write_json(list(
  testing = testing, covering = covering, coverage = mean(covered),
  power = mean(sapply(fits, ratio) > quantile(null, 0.95))
), files[2], digits = NA, auto_unbox = TRUE)
