# Fits the cases that validation/responses.py has written to a folder: Rscript responses.R FOLDER
suppressMessages({library(ordinal); library(nnet); library(pscl); library(jsonlite)})
folder <- commandArgs(TRUE)[1]

ordinal_fit <- function(case, data) {
  data$y <- ordered(data$y)
  fit <- clm(as.formula(case$formula), data = data, weights = w, link = case$link, gradTol = 1e-9)
  order <- c(names(fit$beta), names(fit$alpha))
  list(coef = coef(fit)[order], se = tryCatch(sqrt(diag(vcov(fit)))[order], error = function(e) NA),
       loglik = fit$logLik)
}

multinomial_fit <- function(case, data) {
  data$y <- factor(data$y)
  fit <- multinom(as.formula(case$formula), data, weights = w, trace = FALSE, Hess = TRUE,
                  reltol = 1e-15, abstol = 0, maxit = 5000)
  list(coef = c(t(coef(fit))), se = sqrt(diag(vcov(fit))), loglik = -fit$value)
}

# The best of the default start and some random ones.
two_part_fit <- function(case, data) {
  formula <- as.formula(paste(case$formula, "|", case$second))
  run <- function(start) {
    if (case$kind == "zero") {
      zeroinfl(formula, data, weights = w, dist = case$family, start = start, reltol = 1e-15)
    } else {
      hurdle(formula, data, weights = w, dist = case$family, start = start, reltol = 1e-15)
    }
  }
  best <- first <- run(NULL)
  for (attempt in seq_len(case$starts)) {
    start <- list(count = coef(first, "count") + rnorm(length(coef(first, "count")), 0, 0.3),
                  zero = rnorm(length(coef(first, "zero")), 0, 2), theta = exp(rnorm(1)))
    other <- tryCatch(run(start[seq_len(2 + (case$family == "negbin"))]), error = function(e) best)
    if (isTRUE(other$loglik > best$loglik + 1e-7) && max(abs(coef(other))) < 15) best <- other
  }
  list(coef = coef(best), se = sqrt(diag(vcov(best))), loglik = best$loglik, default = first$loglik,
       theta = unname(best$theta))
}

set.seed(1)
for (case in fromJSON(file.path(folder, "cases.json"), simplifyVector = FALSE)) {
  fit <- switch(case$kind, ordinal = ordinal_fit, multinomial = multinomial_fit, two_part_fit)
  answer <- tryCatch(suppressWarnings(fit(case, read.csv(file.path(folder, paste0(case$name, ".csv"))))),
                     error = function(e) list(error = conditionMessage(e)))
  write_json(lapply(answer, unname), file.path(folder, paste0(case$name, ".json")), digits = NA, na = "null")
}
