# Writes r.json, the values that test_against_r.py expects. Run it in this folder: Rscript make.R
suppressMessages({library(MASS); library(splines); library(car); library(sandwich); library(jsonlite)})
tight <- glm.control(1e-14, 500)
plain <- function(x) I(unname(as.vector(x)))

load <- function(package, name) {
  frame <- get(data(list = name, package = package))
  # The tests read these tables from CSV files, where a factor is text and sorts by code point.
  for (column in names(frame)) if (is.factor(frame[[column]])) {
    text <- as.character(frame[[column]])
    frame[[column]] <- if (anyNA(suppressWarnings(as.numeric(text)))) factor(text, sort(unique(text), method = "radix")) else as.numeric(text)
  }
  frame
}

describe <- function(package, name, formula, family = "lm", link = NULL, weights = NULL, cluster = NULL, effects = FALSE) {
  d <- load(package, name)
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  f <- as.formula(formula)
  kind <- switch(family, lm = , negbin = NULL, gamma = Gamma, inverse_gaussian = inverse.gaussian, get(family))
  refit <- function(...) switch(family,
    lm = lm(f, d, weights = .w, ...),
    negbin = glm.nb(f, d, control = glm.control(1e-12, 500), ...),
    glm(f, do.call(kind, as.list(link)), d, weights = .w, control = tight, ...))
  m <- refit()
  estimated <- family %in% c("lm", "gamma", "inverse_gaussian", "quasipoisson", "quasibinomial")
  test <- if (estimated) "F" else "LR"
  terms <- seq_along(attr(terms(m), "term.labels"))
  last <- function(table) table[[grep("^Pr", names(table))]]
  sequential <- last(suppressWarnings(anova(m, test = if (estimated) "F" else "Chisq")))
  old <- options(contrasts = c("contr.sum", "contr.sum")); summed <- refit(); options(old)
  type <- function(model, n) { t <- if (family == "lm") Anova(model, type = n) else Anova(model, type = n, test.statistic = test); last(t)[rownames(t) != "(Intercept)"][terms] }
  out <- list(
    package = package, name = name, formula = formula, family = family, link = link, weights = weights, cluster = cluster,
    coef = plain(coef(m)), se = plain(sqrt(diag(vcov(m)))), p_value = plain(coef(summary(m))[, 4]),
    deviance = deviance(m), df_residual = df.residual(m), aic = AIC(m), bic = BIC(m),
    null_deviance = m$null.deviance, adj_r_squared = summary(m)$adj.r.squared, theta = m$theta, theta_se = m$SE.theta,
    anova1 = plain(sequential[terms + (family != "lm")]), anova2 = plain(type(m, 2)),
    anova3 = if (family != "negbin") plain(type(summed, 3)),
    leverage = plain(hatvalues(m)[1:5]), cooks_distance = plain(cooks.distance(m)[1:5]), std_residual = plain(rstandard(m)[1:5]),
    fitted_se = plain(predict(m, d[1:3, ], type = "response", se.fit = TRUE)$se.fit),
    vif = plain(as.matrix(suppressMessages(vif(m)))[, 1]))
  for (hc in paste0("HC", 0:3)) out[[hc]] <- plain(sqrt(diag(vcovHC(m, hc))))
  if (!is.null(cluster)) out$clustered <- plain(sqrt(diag(vcovCL(m, d[[cluster]]))))
  if (family %in% c("binomial", "poisson")) out$profile <- plain(suppressMessages(confint(profile(m, del = 0.05, maxsteps = 200))))
  if (effects) {
    slopes <- marginaleffects::avg_slopes(m, newdata = d, numderiv = "fdcenter")
    out$effects <- data.frame(term = slopes$term, estimate = slopes$estimate, std_error = slopes$std.error)
  }
  Filter(Negate(is.null), out)
}

columns <- function(terms) {
  m <- lm(as.formula(paste("mpg ~", terms)), mtcars)
  # R computes cut() and mean() again on new rows, so the rest of the data comes along.
  new <- mtcars; new$wt[c(1, 20)] <- c(0.5, 7)
  list(terms = terms, coef = plain(coef(m)), predicted = plain(suppressWarnings(predict(m, new)[c(1, 20)])))
}

write_json(auto_unbox = TRUE, digits = I(12), na = "null", path = "r.json", list(
  models = list(
    describe("datasets", "mtcars", "mpg ~ wt * factor(cyl) + ns(hp, df = 2)", weights = "gear", cluster = "carb"),
    describe("MASS", "birthwt", "low ~ (age + factor(smoke)):factor(race) + lwt", "quasibinomial"),
    describe("datasets", "warpbreaks", "breaks ~ wool * tension", "poisson"),
    describe("MASS", "birthwt", "low ~ age + I(age^2) + log(lwt) + factor(race) * smoke", "binomial", cluster = "ftv", effects = TRUE),
    describe("MASS", "birthwt", "low ~ lwt + ht", "binomial", "cauchit"),
    describe("MASS", "Insurance", "Claims ~ Group + Age + offset(log(Holders))", "poisson", cluster = "District"),
    describe("MASS", "quine", "Days ~ Eth * Age + Sex", "quasipoisson", effects = TRUE),
    describe("MASS", "quine", "Days ~ Eth + Age", "negbin"),
    describe("datasets", "esoph", "cbind(ncases, ncontrols) ~ alcgp + tobgp", "binomial", "cloglog"),
    describe("datasets", "trees", "Volume ~ Girth + Height", "gamma", "log", weights = "Height"),
    describe("MASS", "cats", "Hwt ~ Bwt + Sex", "inverse_gaussian")),
  formulas = lapply(c(
    "factor(cyl) / wt", "0 + factor(am) : factor(vs)", "(wt + hp + factor(am))^2 - wt:hp", "wt:factor(am) + hp %in% factor(vs)",
    "factor(am):factor(vs) + factor(am):factor(gear)", "0 + wt + wt:factor(am) + factor(vs)", "poly(wt, 3) * factor(am)",
    "ns(wt, df = 4)", "ns(wt, knots = c(2.1, 4.7))", "ns(hp, df = 3) + wt", "ns(wt, knots = c(2, 3), Boundary.knots = c(1, 6))", "0 + ns(wt, df = 3, intercept = TRUE)",
    "bs(wt, df = 6)", "bs(wt, degree = 1, knots = 3)", "ns(gear, df = 2) + wt", "scale(wt) + I((hp - mean(hp)) / sd(hp))",
    "cut(hp, 3) + wt", "cut(hp, c(0, 110, Inf), right = FALSE)", "relevel(factor(cyl), ref = '6') + log(wt, 2)",
    "I(wt > 3 & !(cyl %in% c(4, 6))) + pmin(wt, 3) + ifelse(am == 1, hp, -hp^0.5)", "I(carb %% 2) + offset(2 * wt)"), columns)))
