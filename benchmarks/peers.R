# R's side of the benchmarks. The contestant "R" is stats, with the usual package for each job that stats lacks.
# The others are named in `fitters`. The protocol and the rule for repeats are those of worker.py.

library(splines)
options(warn = -1)
order <- jsonlite::read_json(commandArgs(TRUE)[1], simplifyVector = TRUE, simplifyDataFrame = FALSE)

read_frame <- function(job) {
  file <- file(job$path, "rb")
  on.exit(close(file))
  columns <- list()
  for (column in job$columns) {
    values <- readBin(file, "double", job$rows)
    if (!is.null(column$levels)) values <- structure(as.integer(values), levels = column$levels, class = "factor")
    columns[[column$name]] <- if (column$text) as.character(values) else values
  }
  if (job$family %in% c("ordinal", "multinomial")) columns$y <- factor(as.integer(columns$y))
  if (job$lasso) list(x = do.call(cbind, columns[job$others]), y = columns$y) else list2DF(columns)
}

family_of <- function(job) {
  switch(job$family,
    binomial = binomial(job$link %||% "logit"),
    poisson = poisson(),
    gamma = Gamma(job$link),
    tweedie = statmod::tweedie(job$power, link.power = 0)
  )
}

# Scoring converges only linearly away from the canonical link, and needs more to reach 1e-6.
tolerance <- function(job) if (is.null(job$link)) 1e-8 else 1e-13

fit_r <- function(job, frame) {
  formula <- as.formula(job$formula)
  prior <- if (!is.null(job$weights)) frame[[job$weights]]
  control <- glm.control(tolerance(job), maxit = 100)
  fit <- if (job$firth) {
    logistf::logistf(formula, frame, pl = FALSE, control = logistf::logistf.control(xconv = 1e-7))
  } else if (job$family == "gaussian") {
    lm(formula, frame)
  } else if (job$family == "negbin") {
    MASS::glm.nb(formula, frame, control = control)
  } else {
    glm(formula, family_of(job), frame, weights = prior, control = control)
  }
  covariance <- if (!is.null(job$cluster)) {
    sandwich::vcovCL(fit, frame[[job$cluster]])
  } else if (job$robust) {
    sandwich::sandwich(fit)
  } else {
    vcov(fit)
  }
  list(model = fit, coef = coef(fit), se = sqrt(diag(covariance)))
}

# Factors are absorbed: their levels get no coefficient and no standard error.
fit_fixest <- function(job, frame) {
  groups <- unlist(c(job$factors, job$absorbed))
  absorbed <- if (length(groups)) paste("|", paste(groups, collapse = " + "))
  formula <- as.formula(paste("y ~", paste(job$others, collapse = " + "), absorbed))
  column <- function(format, name) if (!is.null(name)) as.formula(sprintf(format, name))
  vcov <- column("~%s", job$cluster) %||% if (job$robust) "hetero" else "iid"
  # On a few rows, starting threads costs more than they save.
  common <- list(formula, data = quote(frame), vcov = vcov, lean = TRUE, nthreads = if (job$rows < 5000) 1 else 0)
  common$offset <- column("~log(%s)", job$exposure)
  common$weights <- column("~%s", job$weights)
  fit <- switch(job$family,
    gaussian = do.call(fixest::feols, common),
    negbin = do.call(fixest::fenegbin, common),
    do.call(fixest::feglm, c(common, list(family = family_of(job), glm.tol = max(tolerance(job), 1e-11))))
  )
  list(model = fit, coef = coef(fit), se = fixest::se(fit))
}

# A fit with its coefficients under Kaiki's names, and their standard errors.
fitted_as <- function(fit, coef = stats::coef(fit)) list(model = fit, coef = coef, se = sqrt(diag(vcov(fit))))

fit_clm <- function(job, frame) {
  fitted_as(ordinal::clm(as.formula(job$formula), data = frame))
}

# The next three use BFGS, whose default tolerance stops short of 1e-6.
fit_polr <- function(job, frame) {
  fit <- MASS::polr(as.formula(job$formula), frame, Hess = TRUE, control = list(reltol = 1e-14, maxit = 1000))
  fitted_as(fit, c(coef(fit), fit$zeta))
}

fit_nnet <- function(job, frame) {
  fit <- nnet::multinom(as.formula(job$formula), frame, Hess = TRUE, trace = FALSE, reltol = 1e-14, maxit = 1000)
  fitted_as(fit, setNames(c(t(coef(fit))), sub(":", "~", colnames(fit$Hessian))))
}

fit_pscl <- function(job, frame) {
  fitter <- if (job$second_part == "zero") pscl::zeroinfl else pscl::hurdle
  fit <- fitter(as.formula(job$formula), frame, reltol = 1e-14)
  second <- coef(fit, "zero")
  fitted_as(fit, c(coef(fit, "count"), setNames(second, paste0(job$second_part, "~", names(second)))))
}

# Without the check of the gradient and Hessian that lme4 makes after the fit.
fit_lme4 <- function(job, frame) {
  formula <- as.formula(job$formula)
  fit <- if (job$family == "gaussian") {
    lme4::lmer(formula, frame, control = lme4::lmerControl(calc.derivs = FALSE))
  } else {
    lme4::glmer(formula, frame, family_of(job), control = lme4::glmerControl("bobyqa", calc.derivs = FALSE))
  }
  list(model = fit, coef = lme4::fixef(fit), se = sqrt(Matrix::diag(vcov(fit))))
}

fit_glmmtmb <- function(job, frame) {
  fit <- glmmTMB::glmmTMB(as.formula(job$formula), frame, family_of(job))
  list(model = fit, coef = glmmTMB::fixef(fit)$cond, se = sqrt(diag(vcov(fit)$cond)))
}

fit_glmnet <- function(job, frame) {
  fit <- glmnet::cv.glmnet(frame$x, frame$y, family = job$family, nfolds = job$folds, nlambda = job$strengths)
  list(model = fit, coef = coef(fit, s = "lambda.min")[, 1])
}

fitters <- list(
  R = fit_r, fixest = fit_fixest, clm = fit_clm, polr = fit_polr, nnet = fit_nnet, pscl = fit_pscl,
  lme4 = fit_lme4, glmmTMB = fit_glmmtmb, glmnet = fit_glmnet
)
packages <- c(
  R = "stats", fixest = "fixest", clm = "ordinal", polr = "MASS", nnet = "nnet", pscl = "pscl",
  lme4 = "lme4", glmmTMB = "glmmTMB", glmnet = "glmnet"
)

# A call made where the fit's own was, so that a refit finds the same arguments.
beside <- function(fit, f, ...) do.call(f, list(...), envir = environment(formula(fit)))

describe <- function(frame) {
  table <- data.table::as.data.table(frame)
  factors <- names(Filter(is.factor, frame))
  numbers <- setdiff(names(frame), c(factors, "y"))
  summarize <- function(x) c(mean(x), sd(x), quantile(x, names = FALSE))
  lapply(list(NULL, "y"), function(by) {
    counts <- lapply(factors, function(name) table[, .N, by = c(by, name)])
    list(counts, table[, lapply(.SD, summarize), by = by, .SDcols = numbers])
  })
}

operations <- list(
  summary = function(fit, frame) capture.output(summary(fit)),
  `predict-one` = function(fit, frame) predict(fit, first_row, type = "response"),
  predict = function(fit, frame) predict(fit, frame, type = "response"),
  intervals = function(fit, frame) {
    link <- predict(fit, frame, se.fit = TRUE)
    fit$family$linkinv(link$fit + outer(link$se.fit, qnorm(c(0.025, 0.5, 0.975))))
  },
  anova = function(fit, frame) car::Anova(fit),
  profile = function(fit, frame) confint(fit),
  effects = function(fit, frame) marginaleffects::avg_slopes(fit, newdata = frame),
  augment = function(fit, frame) {
    parts <- influence(fit, do.coef = FALSE)
    list(fitted(fit), residuals(fit), rstandard(fit, parts), parts$hat, cooks.distance(fit, parts))
  },
  plot = function(fit, frame) {
    png(tempfile(tmpdir = order$folder))
    plot(fit, which = 1)
    dev.off()
  },
  `save-load` = function(fit, frame) {
    path <- tempfile(tmpdir = order$folder)
    saveRDS(fit, path, compress = FALSE)
    readRDS(path)
  },
  means = function(fit, frame) summary(emmeans::emmeans(fit, "f2", by = "f1", data = frame, type = "response")),
  contrasts = function(fit, frame) summary(pairs(emmeans::emmeans(fit, "f2", data = frame)), infer = TRUE),
  `effects-by` = function(fit, frame) marginaleffects::avg_slopes(fit, frame, variables = "x1", by = "f1"),
  score = function(fit, frame) {
    mu <- predict(fit, frame, type = "response")
    error <- frame$y - mu
    auc <- pROC::auc(frame$y, mu, levels = 0:1, direction = "<")
    c(mean(fit$family$dev.resids(frame$y, mu, 1)), mean(error^2), mean(abs(error)), auc)
  },
  validate = function(fit, frame) beside(fit, boot::cv.glm, frame, fit, K = 10),
  describe = function(fit, frame) describe(frame),
  pool = function(fit, frame) summary(mice::pool(rep(list(fit), 5)), conf.int = TRUE),
  design = function(fit, frame) model.matrix(delete.response(terms(fit)), frame, xlev = fit$xlevels),
  update = function(fit, frame) vcov(beside(fit, update, fit, . ~ . - x6))
)
operation_packages <- list(
  anova = "car", effects = "marginaleffects", means = "emmeans", contrasts = "emmeans",
  `effects-by` = "marginaleffects", score = "pROC", validate = "boot", describe = "data.table", pool = "mice"
)

now <- function() as.numeric(Sys.time())
peak <- function() 1024 * as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
reply <- function(line) {
  writeLines(line)
  flush(stdout())
}

measure <- function(run, timing) {
  gc()
  cat("5", file = "/proc/self/clear_refs")
  before <- peak()
  reply("{}")
  began <- now()
  coef <- run()
  times <- now() - began
  added <- peak() - before
  while ((spent <- now() - began) < timing$budget || (length(times) < 3 && spent < timing$patience)) {
    start <- now()
    run()
    times <- c(times, now() - start)
  }
  # fixest lists the negative binomial's theta among the coefficients.
  coef <- coef[names(coef) != ".theta"]
  list(seconds = min(times), runs = length(times), added = added, coef = if (length(coef)) as.list(coef))
}

# Jobs on the same rows share the frame, and operations share its fit.
loaded <- ""
frame <- first_row <- shared_fit <- NULL
time_job <- function(job) {
  if (job$path != loaded) {
    frame <<- read_frame(job)
    first_row <<- head(frame, 1)
    shared_fit <<- NULL
    loaded <<- job$path
  }
  fit <- function() fitters[[job$contestant]](job, if (is.null(job$csv)) frame else read.csv(job$csv))
  if (job$lasso) {
    result <- measure(function() fit()$coef, order$timing)
    single <- glmnet::glmnet(frame$x, frame$y, job$family, lambda = job$compared)
    return(c(result[names(result) != "coef"], list(coef = as.list(coef(single)[, 1]))))
  }
  if (is.null(job$operation)) {
    return(measure(function() fit()$coef, order$timing))
  }
  if (job$operation != "summary") shared_fit <<- shared_fit %||% fit()$model
  measure(function() {
    operations[[job$operation]](if (job$operation == "summary") fit()$model else shared_fit, frame)
    NULL
  }, order$timing)
}

# Loading a package is not part of any time.
for (job in order$jobs) {
  needed <- c(
    logistf = job$firth, MASS = job$family == "negbin",
    sandwich = job$robust || !is.null(job$cluster), statmod = job$family == "tweedie"
  )
  result <- tryCatch(
    suppressMessages({
      lapply(c(packages[[job$contestant]], names(which(needed)), operation_packages[[job$operation %||% ""]]), loadNamespace)
      time_job(job)
    }),
    error = function(error) list(error = conditionMessage(error))
  )
  reply(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA, null = "null", na = "null"))
}
