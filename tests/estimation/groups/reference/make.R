# Writes mixed.json for test_mixed.py. Run it in this folder: Rscript make.R
suppressMessages({library(lmerTest); library(glmmTMB); library(jsonlite)})
deviations <- function(covariances) unlist(lapply(covariances, attr, "stddev"))

answer <- function(package, name, formula, family = "gaussian") {
  data <- get(data(list = name, package = package))
  case <- list(data = c(package, name), formula = formula, family = family)
  if (family == "gaussian") {
    fit <- lmer(as.formula(formula), data, control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)))
    table <- unname(coef(summary(fit)))
    spread <- c(deviations(VarCorr(fit)), sigma(fit))
    case <- c(case, list(df = table[, 3], p = I(anova(fit)$`Pr(>F)`)))
  } else {
    fit <- glmmTMB(as.formula(formula), data, if (family == "negbin") "nbinom2" else family)
    table <- unname(coef(summary(fit))$cond)
    spread <- deviations(VarCorr(fit)$cond)
  }
  c(case, list(coef = table[, 1], se = table[, 2], loglik = c(logLik(fit)), deviations = I(sort(unname(spread)))))
}

write_json(list(
  answer("lme4", "sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  answer("MASS", "oats", "Y ~ N + V + (1 | B/V)"),
  answer("lme4", "cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", "binomial"),
  answer("lme4", "grouseticks", "TICKS ~ factor(YEAR) + (1 | BROOD)", "negbin")
), "mixed.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
