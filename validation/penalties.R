# The answers of glmnet, cv.glmnet and step to the problems that penalties.py has written to a folder.
suppressMessages({
  library(glmnet)
  library(jsonlite)
})
folder <- commandArgs(TRUE)[1]
glmnet.control(epsnr = 1e-12, mxitnr = 200, fdev = 0, devmax = 1)

# A row for each strength, of the coefficients against the baseline category.
coefficients_of <- function(fit, intercept) {
  own <- coef(fit)
  own <- if (is.list(own)) lapply(own[-1], function(b) b - own[[1]]) else list(own)
  t(do.call(rbind, lapply(own, function(b) as.matrix(if (intercept) b else b[-1, , drop = FALSE]))))
}

penalized <- function(case) {
  family <- case$family
  y <- switch(family, binomial = cbind(1 - case$y, case$y), multinomial = factor(case$y), case$y)
  # Under the name "gaussian", glmnet scales the response, which changes the ridge part.
  if (!case$is_named) {
    family <- get(if (family == "gamma") "Gamma" else family)(case$link)
    y <- case$y
  }
  # glmnet scales the penalty factors to a mean of 1.
  arguments <- list(
    family = family, alpha = case$l1_ratio, lambda = case$strengths * mean(case$penalized),
    penalty.factor = case$penalized, intercept = case$intercept, thresh = 1e-14, maxit = 1e6
  )
  on_rows <- function(f, rows, ...) {
    own <- list(case$x[rows, ], if (is.matrix(y)) y[rows, ] else y[rows], weights = case$w[rows], ...)
    if (any(case$offset != 0)) own$offset <- case$offset[rows]
    do.call(f, c(own, arguments))
  }
  cv <- on_rows(cv.glmnet, TRUE, foldid = case$fold + 1, type.measure = "deviance")
  folds <- lapply(sort(unique(case$fold)), function(k) on_rows(glmnet, case$fold != k))
  list(
    cv_deviance = unname(cv$cvm), cv_error = unname(cv$cvsd),
    coefficients = lapply(c(list(cv$glmnet.fit), folds), coefficients_of, case$intercept)
  )
}

stepped <- function(case) {
  data <- read.csv(file.path(folder, paste0(case$name, ".csv")), stringsAsFactors = TRUE, na.strings = "")
  data <- data[complete.cases(data[all.vars(as.formula(case$formula))]), ]
  k <- if (case$criterion == "aic") 2 else log(nrow(data))
  formula <- as.formula(case$formula)
  fit <- if (case$family == "gaussian") lm(formula, data, weights = w) else glm(formula, case$family, data, w)
  fit <- step(fit, direction = "both", k = k, trace = 0)
  list(terms = I(attr(terms(fit), "term.labels")), value = AIC(fit, k = k))
}

for (case in fromJSON(file.path(folder, "cases.json"), simplifyDataFrame = FALSE)) {
  answer <- if (case$kind == "step") stepped else penalized
  found <- tryCatch(suppressWarnings(answer(case)), error = function(e) list(error = conditionMessage(e)))
  write_json(found, file.path(folder, paste0(case$name, ".json")), digits = NA, auto_unbox = TRUE, na = "null")
}
