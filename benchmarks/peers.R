# R's side of the benchmarks: the contestants "R" (stats, MASS, sandwich, car, logistf, marginaleffects)
# and "fixest". The protocol and the rule for repeats are those of worker.py.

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
  list(model = fit, se = sqrt(diag(covariance)))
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
  list(model = fit, se = fixest::se(fit))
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
  fitter <- if (job$contestant == "fixest") fit_fixest else fit_r
  fit <- function() fitter(job, if (is.null(job$csv)) frame else read.csv(job$csv))$model
  if (is.null(job$operation)) {
    return(measure(function() coef(fit()), order$timing))
  }
  if (job$operation != "summary") shared_fit <<- shared_fit %||% fit()
  measure(function() {
    operations[[job$operation]](if (job$operation == "summary") fit() else shared_fit, frame)
    NULL
  }, order$timing)
}

# Loading a package is not part of any time.
for (job in order$jobs) {
  needed <- c(
    fixest = job$contestant == "fixest", logistf = job$firth, MASS = job$family == "negbin",
    sandwich = job$robust || !is.null(job$cluster), statmod = job$family == "tweedie",
    car = identical(job$operation, "anova"), marginaleffects = identical(job$operation, "effects")
  )
  result <- tryCatch(
    suppressMessages({
      lapply(names(which(needed)), loadNamespace)
      time_job(job)
    }),
    error = function(error) list(error = conditionMessage(error))
  )
  reply(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA, null = "null", na = "null"))
}
