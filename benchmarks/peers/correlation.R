# Correlations among forced-response traits in a clustered sample, with Fieller's intervals.
source("benchmarks/peers/timing.R")
rows <- read_columns(given$table)

correlations <- function(clustered) {
  scores <- (as.matrix(rows[given$questions]) - given$if_no) / (given$if_yes - given$if_no)
  n <- nrow(scores)
  shares <- if (clustered) rows$weight / sum(rows$weight) else rep(1 / n, n)
  means <- drop(shares %*% scores)
  centred <- scores - rep(means, each = n)
  variances <- means * (1 - means)
  pairs <- combn(ncol(scores), 2)
  first <- pairs[1, ]
  second <- pairs[2, ]
  scales <- sqrt(variances[first] * variances[second])
  products <- centred[, first] * centred[, second]
  covariances <- drop(shares %*% products)
  # The variance of a trait is that of its mean's function, so its influence is the score's own.
  if (clustered) {
    width <- max(rows$cluster) + 1L
    key <- rows$stratum * width + rows$cluster
    totals <- rowsum(shares * cbind(1, products, centred), key, reorder = FALSE)
    totals <- totals[, -1] - totals[, 1] %o% c(covariances, 0 * means)
    stratum <- as.integer(factor(unique(key) %/% width))
    drawn <- tabulate(stratum)
    totals <- (totals - (rowsum(totals, stratum) / drawn)[stratum, ]) * sqrt(drawn / (drawn - 1))[stratum]
    spread <- crossprod(totals)
    df <- sum(drawn - 1)
  } else {
    spread <- (crossprod(cbind(products, centred)) / n - tcrossprod(c(covariances, 0 * means))) / (n - 1)
    df <- n - 1
  }
  slopes <- (1 - 2 * means) / variances / 2
  own <- seq_along(first)
  one <- length(own) + first
  other <- length(own) + second
  above <- spread[cbind(own, own)] / scales^2
  both <- (slopes[first] * spread[cbind(own, one)] + slopes[second] * spread[cbind(own, other)]) / scales
  below <- slopes[first]^2 * spread[cbind(one, one)] + slopes[second]^2 * spread[cbind(other, other)] +
    2 * slopes[first] * slopes[second] * spread[cbind(one, other)]
  r <- covariances / scales
  reach <- qt(0.975, df)^2
  half <- r - reach * both
  root <- sqrt(half^2 - (1 - reach * below) * (r^2 - reach * above))
  ends <- cbind(half - root, half + root) / (1 - reach * below)
  unname(cbind(r, sqrt(above - 2 * r * both + r^2 * below), pmin(pmax(ends, -1), 1)))
}

answer(lapply(c(FALSE, TRUE), function(clustered) timed(function() correlations(clustered))))
