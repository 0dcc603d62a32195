# R's answers. Reads the stem of a case's files from each line of standard input, and echoes it when done.
# The differences that Kaiki makes on purpose are applied here, as rules.
suppressMessages({ library(splines); library(MASS) })
invisible(Sys.setlocale("LC_COLLATE", "C"))
options(warn = -1)

attempt <- function(value) tryCatch(suppressMessages(value), error = function(e) NULL)

# anova() and car refit smaller models, and only warn when one of those fails.
if_refits_converge <- function(value) attempt(withCallingHandlers(value, warning = function(w) {
  if (grepl("converge|step size|boundary|numerically", conditionMessage(w))) invokeRestart("abandon")
})) |> withRestarts(abandon = function() NULL)

# glm.fit, run to convergence. Its rank tolerance shrinks with epsilon, so aliased columns are found first.
converged <- function(x, y, weights = NULL, start = NULL, etastart = NULL, mustart = NULL, offset = NULL,
                      family, control, intercept = TRUE, ...) {
  x <- as.matrix(x)
  rank <- qr(x)
  x[, rank$pivot[seq_len(ncol(x)) > rank$rank]] <- 0
  run <- function(...) glm.fit(x, y, weights, offset = offset, family = family, intercept = intercept, ...,
                               control = list(epsilon = 1e-13, maxit = if (nrow(x) > 2000) 15 else 60))
  known <- function(coef) replace(coef, is.na(coef), 0)
  fit <- attempt(run(etastart = etastart))
  if (is.null(fit)) {
    centre <- if (is.matrix(y)) sum(y[, 1]) / sum(y) else mean(as.numeric(y) - is.factor(y))
    fit <- run(start = known(qr.coef(rank, rep(family$linkfun(centre), nrow(x)))))
  }
  # Once more, because the weights that glm.fit reports are those before its last step.
  if (ncol(x) && fit$converged) attempt(run(start = known(fit$coefficients))) %||% fit else fit
}

# Means, scales and breaks are frozen when fitting.
freezing <- function() {
  seen <- new.env()
  first <- function(name, x) seen[[name]] %||% (seen[[name]] <- x)
  list2env(parent = globalenv(), list(
    mean = function(x) base::mean(first(deparse(sys.call()), x)),
    sd = function(x) stats::sd(first(deparse(sys.call()), x)),
    cut = function(x, ...) base::cut(c(x, first(deparse(sys.call()), x)), ...)[seq_along(x)]))
}

read_rows <- function(path, case) {
  rows <- data.table::fread(path, na.strings = "", data.table = FALSE, logical01 = FALSE)
  for (name in names(rows)) if (is.character(rows[[name]])) rows[[name]] <- factor(rows[[name]])
  if (!is.null(rows[["g"]])) rows$g <- factor(rows$g, case$g_levels)
  if (identical(levels(rows$y), "yes")) rows$y <- factor(rows$y, c("no", "yes"))
  rows
}

# Incomplete and zero-weight rows go first, and frequencies are repeated rows.
prepare <- function(case, stem) {
  data <- read_rows(paste0(stem, ".csv"), case)
  roles <- unlist(case$options[c("weights", "frequency", "cluster")])
  scope <- freezing()
  formula <- formula(terms(as.formula(case$formula, scope), data = data[setdiff(names(data), roles)]))
  # A column that is taken out, as in `. - z`, drops no rows.
  if (grepl(". - ", case$formula, fixed = TRUE)) formula <- formula(terms(formula, simplify = TRUE))
  times <- as.integer(complete.cases(data[c(all.vars(formula), roles)]))
  if (!is.null(case$options$weights)) times[which(data[[case$options$weights]] == 0)] <- 0
  if (!is.null(case$options$frequency)) times[times > 0] <- data[[case$options$frequency]][times > 0]
  scope$rows <- rep(seq_along(times), times)
  scope$data <- droplevels(data[scope$rows, ], except = match("y", names(data), 0))
  rownames(scope$data) <- NULL
  if (!is.null(case$options$reference)) scope$data$b <- relevel(scope$data$b, case$options$reference$b)
  scope$formula <- formula
  scope
}

family_of <- function(case) {
  link <- if (case$link == "inverse_squared") "1/mu^2" else case$link
  switch(case$family,
    negbin_fixed = negative.binomial(case$theta, link),
    tweedie = statmod::tweedie(case$power, 0),
    do.call(switch(case$family, lm = "gaussian", gamma = "Gamma", negbin = "poisson",
                   inverse_gaussian = "inverse.gaussian", case$family), list(link)))
}

fit_model <- function(case, scope) {
  run <- function(fitter, ...) {
    weights <- if (!is.null(case$options$weights)) list(weights = as.name(case$options$weights))
    eval(as.call(c(fitter, scope$formula, data = quote(data), weights, list(...))), scope)
  }
  if (case$family == "lm") return(run(quote(lm)))
  control <- list(epsilon = 1e-10, maxit = 100, trace = FALSE)
  plain <- function() run(quote(glm), family = family_of(case), method = "converged", control = control)
  if (case$family != "negbin") {
    fit <- plain()
    if (case$family == "negbin_fixed") { # the class that tells R that the dispersion is 1
      fit[c("theta", "SE.theta", "twologlik")] <- list(case$theta, NA, 2 * fit$rank - fit$aic)
      class(fit) <- c("negbin", class(fit))
    }
    return(fit)
  }
  # Without overdispersion, theta is infinite and the fit is Poisson's.
  poisson <- plain()
  if (sum(poisson$prior.weights * ((poisson$y - fitted(poisson))^2 - poisson$y)) <= 0) return(poisson)
  run(quote(glm.nb), link = as.name(case$link), method = "converged", control = modifyList(control, list(maxit = 25)))
}

covariance <- function(fit, case) {
  kind <- case$options$vcov
  if (!is.null(case$options$cluster)) {
    groups <- environment(formula(fit))$data[[case$options$cluster]]
    sandwich::vcovCL(fit, groups, type = kind %||% if (case$family == "lm") "HC1" else "HC0")
  } else if (is.null(kind)) vcov(fit, complete = FALSE) else sandwich::vcovHC(fit, kind)
}

is_robust <- function(case) !is.null(case$options$vcov %||% case$options$cluster)
has_dispersion <- function(case) !case$family %in% c("binomial", "poisson", "negbin", "negbin_fixed")
by_name <- function(values, names) as.list(setNames(values, names))

test_df <- function(fit, case) {
  if (is.null(case$options$cluster)) return(if (has_dispersion(case)) fit$df.residual else Inf)
  length(unique(environment(formula(fit))$data[[case$options$cluster]])) - 1
}

numbers <- function(fit, case) {
  about <- summary(fit)
  out <- list(nobs = nobs(fit), df_residual = fit$df.residual, deviance = deviance(fit),
              loglik = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
  if (case$family == "negbin_fixed") out[c("aic", "bic")] <- list(fit$aic, fit$aic + (log(nobs(fit)) - 2) * fit$rank)
  if (case$family == "negbin") out[c("theta", "theta_se")] <- list(fit$theta %||% Inf, fit$SE.theta %||% NA)
  if (case$family != "lm") return(c(out, null_deviance = fit$null.deviance, dispersion = about$dispersion))
  c(out, sigma = about$sigma, r_squared = about$r.squared, adj_r_squared = about$adj.r.squared,
    f_statistic = if (!is_robust(case)) about$fstatistic[[1]])
}

columns_at <- function(fit, rows) {
  terms <- delete.response(terms(fit))
  model.matrix(terms, model.frame(terms, rows, xlev = fit$xlevels))[, !is.na(coef(fit)), drop = FALSE]
}

predictions <- function(fit, case, new, v) {
  if (case$family == "lm" && !is_robust(case)) {
    mean <- predict(fit, new, interval = "confidence", se.fit = TRUE, rankdeficient = "NA")
    out <- list(predict = mean$fit[, 1], predict_se = mean$se.fit, predict_low = mean$fit[, 2])
    if (is.null(case$options$weights))
      out$predict_new_high <- predict(fit, new, interval = "prediction", rankdeficient = "NA")[, 3]
    return(out)
  }
  x <- columns_at(fit, new)
  eta <- predict(fit, new, rankdeficient = "NA")
  se <- sqrt(rowSums((x %*% v) * x))
  link <- family(fit)
  out <- list(predict = link$linkinv(eta), predict_se = se * abs(link$mu.eta(eta)))
  if (case$link %in% c("logit", "probit", "cloglog", "cauchit") || (case$link == "log" && case$family != "binomial"))
    out$predict_low <- link$linkinv(eta - qt(0.975, test_df(fit, case)) * se)
  out
}

anova_table <- function(fit, case, type) {
  if (type == 3) {
    old <- options(contrasts = c("contr.sum", "contr.sum"))
    on.exit(options(old))
    fit <- fit_model(case, environment(formula(fit)))
  }
  test <- if (has_dispersion(case)) "F" else if (type == 1) "Chisq" else "LR"
  table <- if (is_robust(case)) {
    if (type == 1 || anyNA(coef(fit))) return(NULL)
    car::Anova(fit, type = type, vcov. = covariance(fit, case), test.statistic = if (case$family == "lm") "F" else "Wald")
  } else if (type == 1) anova(fit, test = test) else car::Anova(fit, type = type, test.statistic = test)
  table <- table[!rownames(table) %in% c("NULL", "(Intercept)", "Residuals"), ]
  column <- intersect(c("F", "F value", "F values", "LR Chisq", "Chisq", "Deviance"), names(table))[1]
  statistic <- table[[column]] / if (column == "Chisq" && is.finite(test_df(fit, case))) table$Df else 1
  out <- list(statistic = by_name(statistic, rownames(table)), df = by_name(table$Df, rownames(table)))
  if (!is_robust(case)) out$p <- by_name(table[[ncol(table)]], rownames(table))
  setNames(out, paste0("anova", type, "_", names(out)))
}

# confint() interpolates, so its limits are polished by root finding on refits.
profile_limits <- function(fit, x, offset) {
  rough <- matrix(confint(fit), ncol = 2)
  rise <- qchisq(0.95, 1) * summary(fit)$dispersion
  se <- sqrt(diag(vcov(fit)))
  polish <- function(j, side) {
    excess <- function(value) {
      refit <- glm.fit(x[, -j, drop = FALSE], fit$y, fit$prior.weights, etastart = fit$linear.predictors,
                       offset = offset + value * x[, j], family = family(fit), control = list(epsilon = 1e-11))
      stopifnot(refit$converged, !refit$boundary)
      refit$deviance - fit$deviance - rise
    }
    attempt(uniroot(excess, rough[j, side] + c(-0.05, 0.05) * se[j], tol = 1e-6 * se[j])$root) %||% NA
  }
  list(profile_low = sapply(seq_along(se), polish, 1), profile_high = sapply(seq_along(se), polish, 2))
}

# An average slope from predict() and model.matrix(), with the exact gradient in the coefficients.
direct_slope <- function(name, fit, data, v) {
  step <- 1e-5 * sd(data[[name]])
  sums <- function(side) {
    data[[name]] <- data[[name]] + side * step
    eta <- c(predict(fit, data))
    c(mean(family(fit)$linkinv(eta)), colMeans(columns_at(fit, data) * family(fit)$mu.eta(eta)))
  }
  slope <- unname(sums(1) - sums(-1)) / (2 * step)
  c(slope[1], sqrt(slope[-1] %*% v %*% slope[-1]))
}

effects <- function(fit, data, v) {
  # Differences are from the model's baseline, which relevel() has moved if it is the only use of `a`.
  uses <- grep("\\ba\\b", rownames(attr(terms(fit), "factors")), value = TRUE)
  if (length(uses) == 1 && startsWith(uses, "relevel")) {
    scope <- environment(formula(fit))
    scope$data$a <- data$a <- relevel(data$a, "q")
    if (!is.null(fit$data)) fit$data <- data
  }
  table <- marginaleffects::avg_slopes(fit, newdata = data, vcov = v, numderiv = "fdcenter")
  contrast <- table$contrast %||% "dY/dX"
  names <- paste(table$term, ifelse(contrast == "dY/dX", "slope", contrast))
  tables <- function(values) list(effects = by_name(values[, 1], names), effects_se = by_name(values[, 2], names))
  values <- direct <- cbind(table$estimate, table$std.error)
  for (row in which(endsWith(names, " slope"))) direct[row, ] <- direct_slope(table$term[row], fit, data, v)
  c(tables(values), list(direct = tables(direct)))
}

# Standard errors are from X'WX at logistf's estimate: logistf's own add the leverages to the weights.
firth <- function(x, y, shift) {
  kept <- with(qr(x), sort(pivot[seq_len(rank)]))
  columns <- x[, kept, drop = FALSE]
  fit <- logistf::logistf(y ~ 0 + columns + offset(shift), data.frame(y, shift), pl = length(kept) <= 8,
    control = logistf::logistf.control(maxit = 500, lconv = 1e-10, gconv = 1e-9, xconv = 1e-9),
    plcontrol = logistf::logistpl.control(maxit = 500, lconv = 1e-8, xconv = 1e-8))
  p <- c(plogis(columns %*% coef(fit) + shift))
  spread <- function(values) replace(rep(NA_real_, ncol(x)), kept, values)
  out <- list(coef = spread(coef(fit)), se = spread(sqrt(diag(solve(crossprod(columns * sqrt(p * (1 - p))))))))
  if (length(kept) > 8 || max(fit$pl.iter) >= 500) return(out)
  c(out, list(profile_low = spread(fit$ci.lower), profile_high = spread(fit$ci.upper)))
}

# The design's nonzero cells and each row's response, weight and offset, for the independent checks.
write_problem <- function(case, scope, stem) {
  frame <- model.frame(scope$formula, scope$data, drop.unused.levels = TRUE)
  x <- model.matrix(terms(frame), frame)
  y <- model.response(frame)
  weights <- if (is.null(case$options$weights)) rep(1, nrow(x)) else scope$data[[case$options$weights]]
  if (is.matrix(y)) { weights <- weights * rowSums(y); y <- y[, 1] / rowSums(y) }
  y <- as.numeric(y) - is.factor(y)
  offset <- model.offset(frame) %||% numeric(nrow(x))
  cells <- which(x != 0)
  writeBin(as.double(c(dim(x), scope$rows - 1, y, weights, offset, cells - 1, x[cells])), paste0(stem, ".bin"))
  list(x = x, y = y, offset = offset)
}

results <- function(case, scope, problem, stem) {
  if (!is.null(case$options$method)) return(firth(problem$x, problem$y, problem$offset))
  fit <- fit_model(case, scope)
  known <- !is.na(coef(fit))
  v <- attempt(covariance(fit, case))
  se <- replace(coef(fit), known, attempt(sqrt(diag(v))) %||% NA)
  new <- read_rows(paste0(stem, ".new.csv"), case)
  first <- head(which(!duplicated(scope$rows)), 200)
  out <- c(list(coef = coef(fit), se = se, p_value = 2 * pt(-abs(coef(fit) / se), test_df(fit, case)),
                converged = !isFALSE(fit$converged) && is.null(fit$th.warn)), numbers(fit, case),
    attempt(predictions(fit, case, new, v)),
    attempt({
      influence <- influence(fit, do.coef = FALSE)
      list(leverage = influence$hat[first], std_residual = rstandard(fit, influence)[first],
           cooks_distance = cooks.distance(fit, influence)[first])
    }))
  if (!out$converged) return(out)
  out$design <- attempt(list(new = columns_at(fit, new), eta = predict(fit, new), test_df = test_df(fit, case),
    terms = I(c("", attr(terms(fit), "term.labels"))[attr(problem$x, "assign")[known] + 1])))
  if (attr(terms(fit), "intercept"))
    out$vif <- attempt(with(list(gvif = as.matrix(car::vif(fit))), by_name(gvif[, 1], rownames(gvif))))
  # The refits of a GLM have glm.fit's own rank tolerance, which is too fine to find aliased columns surely.
  if (!all(known)) fit$control$epsilon <- 1e-8
  if ("anova" %in% case$extras) for (type in 1:3) out <- c(out, if_refits_converge(anova_table(fit, case, type)))
  if ("profile" %in% case$extras && !case$family %in% c("lm", "gaussian") && !is_robust(case) && all(known) && length(known) <= 8)
    out <- c(out, attempt(profile_limits(fit, problem$x, problem$offset)))
  if ("effects" %in% case$extras && all(known)) out <- c(out, attempt(effects(fit, scope$data, v)))
  out
}

answer <- function(stem) {
  case <- jsonlite::read_json(paste0(stem, ".case"), simplifyVector = TRUE)
  out <- list()
  tryCatch({
    scope <- prepare(case, stem)
    problem <- write_problem(case, scope, stem)
    out$names <- I(colnames(problem$x))
    c(out, results(case, scope, problem, stem))
  }, error = function(e) c(out, error = conditionMessage(e)))
}

input <- file("stdin", "r")
while (length(stem <- readLines(input, 1))) {
  capture.output(out <- answer(stem))
  jsonlite::write_json(out, paste0(stem, ".json"), digits = I(17), auto_unbox = TRUE, na = "string", null = "null")
  cat(stem, "\n")
  flush(stdout())
}
