# Writes validation.json, the values that tests/api/test_scoring.py and test_refitting.py expect.
# Run it in this folder: Rscript make_validation.R
suppressMessages({library(MASS); library(splines); library(pROC); library(nnet); library(jsonlite)})
tight <- glm.control(1e-14, 500)
data(birthwt); data(quine)
birthwt$fold <- (seq_len(nrow(birthwt)) * 7) %% 11 %% 5
quine$fold <- (seq_len(nrow(quine)) * 7) %% 11 %% 5

fit <- function(formula, family, d) switch(family,
  negbin = glm.nb(formula, d, control = glm.control(1e-12, 500)),
  multinomial = multinom(formula, d, trace = FALSE, reltol = 1e-15, maxit = 2000),
  ordinal = polr(formula, d, control = list(reltol = 1e-15, maxit = 2000)),
  probit = glm(formula, binomial("probit"), d, control = tight),
  gamma = glm(formula, Gamma, d, control = tight),
  glm(formula, family, d, control = tight))

scores <- function(m, formula, family, d) {
  y <- eval(formula[[2]], d)
  if (family %in% c("multinomial", "ordinal")) {
    p <- predict(m, d, type = "probs"); own <- outer(as.character(y), colnames(p), "==")
    return(c(deviance = mean(-2 * log(rowSums(p * own))), brier = mean(rowSums((p - own)^2)),
             accuracy = mean(colnames(p)[max.col(p, "first")] == y)))
  }
  mu <- predict(m, d, type = "response")
  out <- c(deviance = mean(m$family$dev.resids(y, mu, 1)), rmse = mean((y - mu)^2), mae = mean(abs(y - mu)))
  if (family %in% c("binomial", "probit"))
    out <- c(out, auc = as.numeric(auc(y, round(mu, 12), direction = "<", quiet = TRUE)), brier = mean((y - mu)^2))
  out
}

case <- function(name, text, family) {
  d <- get(name); formula <- as.formula(text)
  each <- sapply(0:4, function(k) scores(fit(formula, family, d[d$fold != k, ]), formula, family, d[d$fold == k, ]))
  w <- as.vector(table(d$fold)) / nrow(d)
  mean <- drop(each %*% w); se <- sqrt(drop((each - mean)^2 %*% w) / 4); first <- each[, 1]
  if ("rmse" %in% names(mean)) {
    mean["rmse"] <- sqrt(mean["rmse"]); se["rmse"] <- se["rmse"] / (2 * mean["rmse"]); first["rmse"] <- sqrt(first["rmse"])
  }
  list(name = name, formula = text, family = family, first = as.list(first), mean = as.list(mean), se = as.list(se))
}

chosen <- function(text, where) {
  d <- birthwt; d$ftv[d$lwt > 180] <- NA
  m <- lm(as.formula(text), subset(d, eval(parse(text = where))))
  list(formula = text, where = where, coef = unname(coef(m)), se = unname(sqrt(diag(vcov(m)))), nobs = nobs(m))
}

changed <- function(old, new) list(old = old, new = new, result = deparse1(update(as.formula(old), as.formula(new))))

write_json(list(
  folds = list(
    case("birthwt", "bwt ~ age + lwt + factor(race) * smoke", "gaussian"),
    case("birthwt", "bwt ~ ns(lwt, 3) + scale(age) + smoke", "gaussian"),
    case("birthwt", "low ~ lwt + factor(race) + smoke", "binomial"),
    case("birthwt", "low ~ factor(race) + smoke", "binomial"),
    case("birthwt", "low ~ ns(lwt, 2) + smoke", "binomial"),
    case("birthwt", "low ~ lwt + smoke", "probit"),
    case("birthwt", "bwt ~ lwt + smoke", "gamma"),
    case("birthwt", "ftv ~ age + offset(log(lwt))", "poisson"),
    case("quine", "Days ~ Eth + Sex + Age", "negbin"),
    case("birthwt", "factor(race) ~ age + smoke", "multinomial"),
    case("birthwt", "factor(pmin(ftv, 2)) ~ age + smoke", "ordinal")),
  where = list(
    chosen("bwt ~ ns(lwt, 3) + scale(age) + factor(race)", "age >= 20 & race != 2"),
    chosen("bwt ~ poly(lwt, 2)", "ftv > 0 | smoke == 1"),
    chosen("bwt ~ log(ftv)", "ftv > 0 & age > median(age)")),
  update = list(
    changed("y ~ a + b", ". ~ . + x"), changed("y ~ a * b", ". ~ . - a:b"), changed("y ~ a + b", "~ . - a"),
    changed("y ~ a + b", "log(.) ~ .^2"), changed("y ~ a + b", ". ~ . * x"), changed("y ~ a", ". ~ . - 1"),
    changed("y ~ a - 1", ". ~ . + 1"), changed("y ~ a", ". ~ . - a"), changed("y ~ a", "z ~ x"),
    changed("y ~ a + offset(log(t))", ". ~ . + x"),
    changed("y ~ ns(a, 3) + I(b > 2)", ". ~ x + . - ns(a, 3)"), changed("y ~ 1", ". ~ . + x"))
), "validation.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
