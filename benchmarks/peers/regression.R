# glm and lme4::glmer with a randomized-response link: the fastest way to these fits in R.
paths <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(paths[1])
data <- as.data.frame(given$columns)
low <- given$p_yes_if_no
gap <- given$p_yes_if_yes - low

link <- structure(list(
  linkfun = function(mu) qlogis(pmin(pmax((mu - low) / gap, 0.05), 0.95)),
  linkinv = function(eta) low + gap * plogis(eta),
  mu.eta = function(eta) gap * dlogis(eta),
  valideta = function(eta) TRUE,
  name = "randomized response"
), class = "link-glm")

formula <- as.formula(given$formula)
fit <- function() {
  if (given$mixed) {
    model <- lme4::glmer(formula, data, binomial(link), nAGQ = 15)
  } else {
    model <- glm(formula, binomial(link), data, etastart = rep(0, nrow(data)))
  }
  vcov(model)
  model
}

# R's clock ticks in milliseconds, so a quick fit is timed many at a time.
if (given$mixed) invisible(loadNamespace("lme4"))
seconds <- Inf
for (attempt in seq_len(given$repeats)) {
  spent <- system.time(for (i in seq_len(given$batch)) model <- fit())
  seconds <- min(seconds, sum(spent[c("user.self", "sys.self")]) / given$batch)
}
answer <- list(seconds = seconds, log_likelihood = as.numeric(logLik(model)))
jsonlite::write_json(answer, paths[2], auto_unbox = TRUE, digits = NA)
