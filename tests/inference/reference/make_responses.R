# Writes responses.json for test_responses.py. Run it in this folder: Rscript make_responses.R
suppressMessages({library(ordinal); library(nnet); library(pscl); library(jsonlite)})
housing <- MASS::housing
for (name in c("Infl", "Type", "Cont")) housing[[name]] <- factor(as.character(housing[[name]]))
papers <- pscl::bioChemists
for (name in c("fem", "mar")) papers[[name]] <- factor(as.character(papers[[name]]))

describe <- function(fit, order, smaller, predictions) {
  list(coef = unname(c(t(coef(fit)))[order]), se = unname(sqrt(diag(vcov(fit)))[order]),
       loglik = as.numeric(logLik(fit)), aic = AIC(fit), theta = unname(fit$theta),
       rises = sapply(smaller, function(less) 2 * as.numeric(logLik(fit) - logLik(less))),
       predictions = c(t(predictions)))
}

ordinal_case <- function(link) {
  fit <- function(formula) clm(formula, data = housing, weights = Freq, link = link, gradTol = 1e-10)
  whole <- fit(Sat ~ Infl + Cont)
  found <- describe(whole, c(3:5, 1:2), list(fit(Sat ~ Cont), fit(Sat ~ Infl)),
                    predict(whole, housing[c(1, 40), c("Infl", "Cont")])$fit)
  limits <- predict(whole, housing[c(1, 40), c("Infl", "Cont")], interval = TRUE)
  profile <- confint(clm(Sat ~ Infl + Cont, data = housing, weights = Freq, link = link))
  c(found, list(low = c(t(limits$lwr)), profile_high = unname(profile[, 2])))
}

multinomial_case <- function() {
  fit <- function(formula) multinom(formula, housing, Freq, trace = FALSE, Hess = TRUE, reltol = 1e-15)
  whole <- fit(Sat ~ Infl + Cont)
  describe(whole, TRUE, list(fit(Sat ~ Cont), fit(Sat ~ Infl)), predict(whole, housing[c(1, 40), ], "probs"))
}

count_case <- function(model, dist) {
  fit <- function(formula) model(formula, papers, dist = dist, reltol = 1e-16)
  whole <- fit(art ~ fem + ment | kid5)
  describe(whole, TRUE, list(fit(art ~ ment | kid5), fit(art ~ fem | kid5), fit(art ~ fem + ment | 1)),
           unname(predict(whole, papers[c(1, 40), ])))
}

inflated <- function(formula, ...) zeroinfl(formula, ...)
write_json(list(
  logit = ordinal_case("logit"), probit = ordinal_case("probit"), cloglog = ordinal_case("cloglog"),
  multinomial = multinomial_case(), zero_poisson = count_case(inflated, "poisson"),
  hurdle_poisson = count_case(hurdle, "poisson"), hurdle_negbin = count_case(hurdle, "negbin")
), "responses.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
