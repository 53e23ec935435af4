# Sample a count regression with JAGS, the paper's method. The glm module stays off, because it
# gives wrong posteriors on overdispersed counts.
suppressMessages({library(jsonlite); library(rjags)})
files <- commandArgs(trailingOnly = TRUE)
given <- fromJSON(files[1])
poisson <- given$family == "poisson"
text <- paste(
  "model {",
  "for (j in 1:p) { b[j] ~ dnorm(0, 1 / prior_sd[j]^2) }",
  "log_size ~ dnorm(0, 1 / log_size_sd^2)",
  "size <- exp(log_size)",
  "for (i in 1:n) { log(rate[i]) <- inprod(x[i, ], b)",
  if (poisson) "y[i] ~ dpois(rate[i])" else "y[i] ~ dnegbin(size / (size + rate[i]), size)",
  "} }", sep = "\n")
data <- list(x = given$matrix, y = given$counts, n = nrow(given$matrix), p = ncol(given$matrix),
             prior_sd = given$prior_sd, log_size_sd = given$log_size_sd)
# It starts at the maximum, so that a short warm-up is enough.
start <- unname(coef(glm.fit(data$x, data$y, family = stats::poisson())))
inits <- lapply(seq_len(given$chains), function(chain)
  list(b = start, log_size = 0, .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
model <- jags.model(textConnection(text), data, inits, given$chains, n.adapt = 0, quiet = TRUE)
seconds <- system.time({
  adapt(model, max(55, given$draws / 10), progress.bar = "none", end.adaptation = TRUE)
  chains <- coda.samples(model, c("b", if (!poisson) "log_size"), given$draws, progress.bar = "none")
})[["user.self"]]
draws <- lapply(chains, function(chain) unname(as.matrix(chain)))
write_json(list(seconds = seconds, draws = unname(draws)), files[2], digits = NA, auto_unbox = TRUE)
