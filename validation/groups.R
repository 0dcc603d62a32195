# Fits the cases that validation/groups.py has written to a folder: Rscript groups.R FOLDER
suppressMessages({library(fixest); library(sandwich); library(lmerTest); library(glmmTMB); library(jsonlite)})
folder <- commandArgs(TRUE)[1]
setFixest_nthreads(1)
or_null <- function(value) tryCatch(value, error = function(e) NULL)

family_of <- function(options) {
  name <- switch(options$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", negbin = "nbinom2",
                 options$family)
  do.call(name, list(link = options$link))
}

# fixest chooses the rows, and gives the coefficients. The model with dummies and sandwich give the rest.
absorbed_fit <- function(case, data) {
  options <- case$options
  if (case$response != "y") {
    data$w <- data$w * (data$y + data$no)
    data$y <- data$y / (data$y + data$no)
  }
  family <- if (options$family == "negbin") poisson() else family_of(options)
  group_of <- function(names) interaction(data[names], drop = TRUE)
  labels <- strsplit(strsplit(case$groups, " + ", fixed = TRUE)[[1]], "^", fixed = TRUE)
  repeat {
    if (options$link == "cauchit") { # fixest keeps groups that are all 0 or all 1 under this link
      data <- data[Reduce(`&`, lapply(labels, function(names) !ave(data$y, group_of(names)) %in% 0:1)), ]
    }
    peer <- feglm(as.formula(paste("y ~", case$fixed, "|", case$groups)), data, family, weights = ~w,
                  fixef.rm = "perfect_fit", glm.tol = 1e-12, fixef.tol = 1e-10, glm.iter = 200, notes = FALSE)
    if (nobs(peer) == nrow(data)) break
    data <- droplevels(data[obs(peer), ])
  }
  factors <- lapply(labels, group_of)
  dummies <- do.call(cbind, lapply(factors, function(own) outer(own, levels(own), "==") * 1))
  fixed <- model.matrix(as.formula(paste("~", case$fixed)), data)[, -1, drop = FALSE]
  pivots <- qr(whole <- cbind(dummies, fixed))
  kept <- sort(pivots$pivot[seq_len(pivots$rank)])
  data$X <- whole[, kept]
  places <- match(ncol(dummies) + seq_len(ncol(fixed)), kept)
  formula <- if (grepl("offset", case$fixed)) y ~ 0 + X + offset(o) else y ~ 0 + X
  control <- glm.control(1e-14, 300)
  fit <- if (options$family == "negbin") {
    MASS::glm.nb(formula, data, weights = w, control = glm.control(1e-11, 40))
  } else if (options$family == "gaussian" && options$link == "identity") {
    lm(formula, data, weights = w)
  } else {
    glm(formula, family, data, weights = w, control = control)
  }
  rank <- fit$rank
  covariance <- if (!is.null(options$cluster)) {
    clusters <- data[unlist(options$cluster)]
    for (own in factors) {
      if (any(sapply(clusters, function(by) nlevels(interaction(own, by, drop = TRUE)) == nlevels(own)))) {
        rank <- rank - nlevels(own) + 1
      }
    }
    rank <- max(rank, sum(!is.na(places)) + 1)
    vcovCL(fit, clusters, type = "HC0") * (nrow(data) - 1) / (nrow(data) - rank)
  } else if (is.null(options$vcov)) {
    vcov(fit)
  } else if (options$vcov == "HAC") {
    NeweyWest(fit, floor(4 * (nrow(data) / 100)^(2 / 9)), data$t, prewhite = FALSE)
  } else {
    vcovHC(fit, options$vcov)
  }
  list(coef = coef(fit)[places], se = sqrt(diag(covariance))[places], fitted = fitted(fit), rows = data$row,
       loglik = if (case$response == "y" || is.null(options$weights)) c(logLik(fit)),
       deviance = deviance(fit), df_residual = fit$df.residual,
       fixest = if (options$family != "negbin") coef(peer)[colnames(fixed)])
}

deviations <- function(covariances) sort(unlist(lapply(covariances, attr, "stddev")))

# The best of lme4's default and two tighter searches from other starts.
linear_fit <- function(case, data) {
  formula <- as.formula(case$formula)
  reml <- case$options$method == "reml"
  best <- first <- lmer(formula, data, REML = reml, weights = w)
  for (start in list(getME(first, "theta"), 0.2 * (getME(first, "lower") == 0))) {
    control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), calc.derivs = FALSE)
    fit <- or_null(lmer(formula, data, REML = reml, weights = w, start = unname(start), control = control))
    if (!is.null(fit) && logLik(fit) > logLik(best)) best <- fit
  }
  table <- coef(summary(best))
  effects <- as.data.frame(ranef(best))
  tests <- car::Anova(best)
  has_product <- grepl("*", case$fixed, fixed = TRUE)
  smaller <- update(formula, if (has_product) . ~ . - x:f else . ~ . - x)
  ml <- function(formula) c(logLik(lme4::lmer(formula, data, REML = FALSE, weights = w, control = control)))
  list(coef = table[, 1], se = table[, 2], df = table[, 3], loglik = c(logLik(best)),
       default = c(logLik(first)), deviations = sort(c(deviations(VarCorr(best)), sigma(best))),
       effects = sort(effects$condval), effect_errors = sort(effects$condsd), fitted = fitted(best),
       rows = data$row, f = tests$Chisq / tests$Df, f_df = if (!has_product) anova(best)$DenDF,
       ml = c(ml(smaller), ml(formula)))
}

laplace_fit <- function(case, data) {
  fit <- glmmTMB(as.formula(case$formula), data, family_of(case$options), weights = w)
  table <- coef(summary(fit))$cond
  list(coef = table[, 1], se = table[, 2], loglik = -fit$fit$objective, fitted = fitted(fit), rows = data$row,
       deviations = deviations(VarCorr(fit)$cond), effects = sort(unlist(ranef(fit)$cond)))
}

for (case in read_json(file.path(folder, "cases.json"))) {
  data <- read.csv(file.path(folder, paste0(case$name, ".csv")))
  data$row <- seq_len(nrow(data)) - 1
  for (name in c("a", "b", "c", "top", "f")) data[[name]] <- factor(data[[name]])
  if (!is.null(case$options$frequency)) data <- data[rep(seq_len(nrow(data)), data$w), ]
  if (is.null(case$options$weights)) data$w <- 1
  answer <- tryCatch(suppressMessages(suppressWarnings(get(paste0(case$kind, "_fit"))(case, data))),
                     error = function(e) list(error = conditionMessage(e)))
  write_json(lapply(Filter(Negate(is.null), answer), unname), file.path(folder, paste0(case$name, ".json")),
             digits = NA, na = "null")
}
