# A clustered survey with each kind of replicate weights, and what the survey package makes of it.
suppressMessages(library(survey))
set.seed(1)
n <- 960
rows <- data.frame(stratum = rep(1:12, each = 80), psu = rep(1:24, each = 40), x = rnorm(n))
rows$weight <- round(100 * rlnorm(n, 0, 0.4))
rows$by <- ifelse(rows$stratum <= 4 & runif(n) < 0.6, 2, rbinom(n, 1, 0.5))
rows$direct <- rbinom(n, 1, plogis(rows$x - 0.5 + rnorm(24, 0, 0.5)[rows$psu]))
rows$y <- ifelse(runif(n) < 0.75, rows$direct, rbinom(n, 1, 2 / 3))
rows$y[seq(5, n, 60)] <- NA
rows$score <- (rows$y - 1 / 6) / 0.75

stratified <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = rows)
made <- function(design, ...) weights(as.svrepdesign(design, ...), "analysis")
signs <- 2 * hadamard(15) - 1
differences <- signs[(1:n) %% 15 + 2, ] - signs[(1:n + 1) %% 15 + 2, ]
halves <- made(stratified, "BRR")
jackknife <- made(stratified, "JKn")
kinds <- list(
  brr = list(repweights = halves, type = "BRR"),
  fay = list(repweights = made(stratified, "Fay", fay.rho = 0.3), type = "Fay", rho = 0.3),
  jk1 = list(repweights = made(svydesign(~psu, weights = ~weight, data = rows), "JK1"), type = "JK1"),
  jk2 = list(repweights = jackknife[, seq(1, 24, 2)], type = "JK2"),
  jkn = list(repweights = jackknife, type = "JKn", rscales = rep(c(0.5, 0.4), 12)),
  successive_differences = list(
    repweights = rows$weight * (1 + differences / 2^1.5), type = "successive-difference"
  ),
  bootstrap = list(repweights = made(stratified, "subbootstrap", replicates = 30), type = "bootstrap"),
  other = list(repweights = halves, type = "other", scale = 0.1, rscales = rep(0:3, 4))
)

figures <- function(found) unname(c(rbind(coef(found), SE(found))))
analysed <- function(kind, mse) {
  whole <- suppressWarnings(do.call(svrepdesign, c(kind, list(data = rows, weights = ~weight, mse = mse))))
  design <- subset(whole, !is.na(y))
  means <- svyby(~score, ~by, design, svymean, covmat = TRUE)
  gaps <- svycontrast(means, list(a = c(-1, 1, 0), b = c(-1, 0, 1), c = c(0, -1, 1)))
  total <- svytotal(~score, design)
  correlation <- withReplicates(whole, function(w, data) cov.wt(data[c("x", "direct")], w, TRUE)$cor[2])
  list(
    means = c(figures(svymean(~score, design)), figures(means)),
    gaps = figures(gaps),
    totals = c(figures(total), figures(svyby(~score, ~by, design, svytotal))),
    interval = c(confint(total, df = degf(design))),
    df = c(degf(design), degf(subset(design, by == 2))),
    logistic = figures(svyglm(direct ~ x, whole, family = quasibinomial, epsilon = 1e-12)),
    correlation = figures(correlation)
  )
}
found <- lapply(kinds, function(kind) list(
  weights = t(kind$repweights), rho = kind$rho, scale = kind$scale, rscales = kind$rscales,
  centred = analysed(kind, FALSE), mse = analysed(kind, TRUE)
))
cat(jsonlite::toJSON(list(rows = as.list(rows), kinds = found), digits = NA, auto_unbox = TRUE, null = "null", na = "null"))
