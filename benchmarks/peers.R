# R's side of the benchmarks: the contestants "R" (stats, MASS, sandwich, car, logistf, marginaleffects),
# "fixest", "clm", "polr", "nnet" and "pscl". The protocol and the rule for repeats are those of worker.py.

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
  list2DF(columns)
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
  absorbed <- if (length(job$factors)) paste("|", paste(job$factors, collapse = " + "))
  formula <- as.formula(paste("y ~", paste(job$others, collapse = " + "), absorbed))
  column <- function(format, name) if (!is.null(name)) as.formula(sprintf(format, name))
  vcov <- column("~%s", job$cluster) %||% if (job$robust) "hetero" else "iid"
  common <- list(formula, data = quote(frame), vcov = vcov, lean = TRUE, nthreads = 0)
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
  frame$y <- factor(as.integer(frame$y))
  fitted_as(ordinal::clm(as.formula(job$formula), data = frame))
}

# The next three use BFGS, whose default tolerance stops short of 1e-6.
fit_polr <- function(job, frame) {
  frame$y <- factor(as.integer(frame$y))
  fit <- MASS::polr(as.formula(job$formula), frame, Hess = TRUE, control = list(reltol = 1e-14, maxit = 1000))
  fitted_as(fit, c(coef(fit), fit$zeta))
}

fit_nnet <- function(job, frame) {
  frame$y <- factor(as.integer(frame$y))
  fit <- nnet::multinom(as.formula(job$formula), frame, Hess = TRUE, trace = FALSE, reltol = 1e-14, maxit = 1000)
  fitted_as(fit, setNames(c(t(coef(fit))), sub(":", "~", colnames(fit$Hessian))))
}

fit_pscl <- function(job, frame) {
  fitter <- if (job$second_part == "zero") pscl::zeroinfl else pscl::hurdle
  fit <- fitter(as.formula(job$formula), frame, reltol = 1e-14)
  second <- coef(fit, "zero")
  fitted_as(fit, c(coef(fit, "count"), setNames(second, paste0(job$second_part, "~", names(second)))))
}

fitters <- list(R = fit_r, fixest = fit_fixest, clm = fit_clm, polr = fit_polr, nnet = fit_nnet, pscl = fit_pscl)
packages <- c(R = "stats", fixest = "fixest", clm = "ordinal", polr = "MASS", nnet = "nnet", pscl = "pscl")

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
  }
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
    first_row <<- frame[1, ]
    shared_fit <<- NULL
    loaded <<- job$path
  }
  fit <- function() fitters[[job$contestant]](job, if (is.null(job$csv)) frame else read.csv(job$csv))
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
    sandwich = job$robust || !is.null(job$cluster), statmod = job$family == "tweedie",
    car = identical(job$operation, "anova"), marginaleffects = identical(job$operation, "effects")
  )
  result <- tryCatch(
    suppressMessages({
      lapply(c(packages[[job$contestant]], names(which(needed))), loadNamespace)
      time_job(job)
    }),
    error = function(error) list(error = conditionMessage(error))
  )
  reply(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA, null = "null", na = "null"))
}
