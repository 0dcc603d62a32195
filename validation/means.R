# Answers the cases of means.py with emmeans: Rscript means.R FOLDER
suppressMessages({library(emmeans); library(jsonlite); library(splines); library(sandwich)})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
folder <- commandArgs(TRUE)[1]

fit_of <- function(case, data) {
  formula <- as.formula(paste(case$formula, if (!is.null(case$side)) paste("|", case$side)))
  # A tighter epsilon would also hide aliased columns from glm, so it is started again instead.
  converged <- function(family) {
    data$from <- fitted(glm(formula, family, data, weights = w))
    for (again in 1:4) data$from <- fitted(fit <- glm(formula, family, data, weights = w, mustart = from))
    fit
  }
  switch(case$kind,
    lm = lm(formula, data, weights = w),
    negbin = MASS::glm.nb(formula, data, control = glm.control(1e-11, 200)),
    ordinal = ordinal::clm(formula, data = data, link = case$link, gradTol = 1e-9),
    multinomial = nnet::multinom(formula, data, trace = FALSE, Hess = TRUE, reltol = 1e-15, maxit = 3000),
    zero = pscl::zeroinfl(formula, data, reltol = 1e-15),
    hurdle = pscl::hurdle(formula, data, reltol = 1e-15),
    converged(get(case$family)(case$link)))
}

# Estimate, error, limits and p-value, whatever emmeans calls them.
numbers <- function(table) {
  rows <- if (is.null(table$odds)) TRUE else order(table$odds)
  patterns <- c(estimate = paste0("^", attr(table, "estName"), "$"), std_error = "SE", p_value = "p.value",
                conf_low = "LCL|lower", conf_high = "UCL|upper")
  lapply(patterns, function(pattern) unlist(lapply(grep(pattern, names(table)), function(j) table[[j]][rows])))
}

answer <- function(case) {
  data <- read.csv(file.path(folder, paste0(case$name, ".csv")), stringsAsFactors = TRUE)
  data <- data[rep(seq_len(nrow(data)), data$n), ]
  categories <- case$kind %in% c("ordinal", "multinomial")
  if (categories) data$y <- factor(data$y)
  fit <- fit_of(case, data)
  options <- list(object = fit, data = data, at = case$at, df = if (is.null(case$df)) Inf else case$df)
  if (!is.null(case$vcov)) {
    options$vcov. <- if (case$vcov == "cluster") vcovCL(fit, data$id, type = "HC0") else vcovHC(fit, case$vcov)
  }
  margins <- function(by, ...) do.call(emmeans, c(options, list(specs = case$term, by = by, ...)))
  by <- if (length(case$by)) case$by
  if (categories) {
    shown <- regrid(margins(c(by, "y"), mode = "prob"), "logit")
    linked <- if (case$kind == "ordinal") margins(by) else {
      odds <- contrast(margins(c(by, "y"), mode = "latent"), "trt.vs.ctrl", by = c(case$term, by), name = "odds")
      update(odds, by = c(by <- c(by, "odds")))
    }
  } else {
    shown <- linked <- if (is.null(case$side)) margins(by) else regrid(margins(by), "log")
  }
  differences <- if (is.null(case$place)) contrast(linked, "revpairwise") else {
    contrast(linked, "trt.vs.ctrl", ref = case$place)
  }
  set.seed(1)
  adjust <- if (case$adjust == "dunnett") "mvt" else case$adjust
  joint <- if (case$joint) test(contrast(linked, interaction = "pairwise", by = NULL), joint = TRUE)
  list(means = numbers(summary(shown, type = "response")),
       contrasts = numbers(summary(differences, infer = TRUE, adjust = adjust, type = "link")),
       interaction = if (case$joint) joint$p.value)
}

for (case in read_json(file.path(folder, "cases.json"), simplifyVector = TRUE, simplifyDataFrame = FALSE)) {
  found <- tryCatch(suppressWarnings(suppressMessages(answer(case))), error = function(e) list(error = conditionMessage(e)))
  write_json(found, file.path(folder, paste0(case$name, ".json")), digits = NA, na = "null", null = "null")
}
