# Pools an analysis of the copies in a veilstat release. It needs no package.
# mice::pool() applies Rubin's rule, which is not the rule for these copies. See codebook.txt.
#
#   source("pool.R")
#   long <- read_copies("release.csv")
#   pool_copies(long, function(copy) lm(y_perturbed ~ age, copy), "reiter_2003")
#
# `analyse` takes one copy, and returns anything that has coef() and vcov(), such as the result of
# survey::svymean() or survey::svyglm(). `complete_df` is the degrees of freedom of one analysis.
# `skewed = TRUE` gives a corrected mean the interval that allows for a long tail.
# `design_factor` multiplies each copy's variances. Give it where codebook.txt states one.

read_copies <- function(file) {
  long <- read.csv(file, na.strings = "", stringsAsFactors = TRUE, check.names = FALSE, encoding = "UTF-8")
  long[long$.imp > 0, ]
}

pool_copies <- function(long, analyse, rule, level = 0.95, complete_df = Inf, skewed = FALSE,
                        design_factor = 1) {
  rule <- match.arg(rule, c("reiter_2008", "reiter_2003", "rubin"))
  copies <- split(long, long$.imp)
  fits <- lapply(copies, function(copy) {
    fit <- analyse(copy)
    list(estimate = coef(fit), variance = diag(as.matrix(vcov(fit))))
  })
  q <- do.call(rbind, lapply(fits, `[[`, "estimate"))
  u <- design_factor * colMeans(do.call(rbind, lapply(fits, `[[`, "variance")))
  estimate <- colMeans(q)
  m <- nrow(q)
  skewness <- 0

  if (rule == "reiter_2008") {
    nest <- vapply(copies, function(copy) copy$.nest[1], 0)
    m <- length(unique(nest))
    n <- nrow(q) / m
    q_nest <- rowsum(q, nest) / n
    b <- apply(q_nest, 2, var)
    w <- colSums((q - q_nest[as.character(nest), , drop = FALSE])^2) / (m * (n - 1))
    added <- (1 + 1 / m) * b
    removed <- (1 + 1 / n) * w
    total <- u + added - removed
    df <- ifelse(total > 0, total^2 / (added^2 / (m - 1) + removed^2 / (m * (n - 1))), m - 1)
    df <- pmin(pmax(df, 4), complete_df)
    total <- ifelse(total > 0, total, added)
    if (skewed && m >= 50) {
      skewness <- colMeans(sweep(q_nest, 2, estimate)^3) / pmax(total, b * (m - 1) / m)^1.5
    }
  } else {
    b <- apply(q, 2, var)
    added <- if (rule == "rubin") (1 + 1 / m) * b else b / m
    total <- u + added
    df <- (m - 1) * (total / added)^2
    if (rule == "rubin" && is.finite(complete_df)) {
      df <- 1 / (1 / df + (complete_df + 3) / ((complete_df + 1) * complete_df * u / total))
    }
    df <- pmin(df, complete_df)
  }

  se <- sqrt(total)
  t <- qt((1 + level) / 2, df)
  tail <- skewness * (2 * t^2 + 1) / 6
  data.frame(
    estimate, se, df,
    lower = estimate - se * (t + pmax(-tail, 0)), upper = estimate + se * (t + pmax(tail, 0)),
    p_value = 2 * pt(-abs(estimate / se), df), mcse = sqrt(b / m)
  )
}
