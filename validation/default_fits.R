# Fits each problem in a folder with R's defaults. See accuracy.py for the files.
options(warn = -1)
folder <- commandArgs(trailingOnly = TRUE)

default_fit <- function(task) {
  cells <- matrix(readBin(file.path(folder, task$file), "double", task$rows * task$columns), task$rows, byrow = TRUE)
  y <- cells[, 1]; w <- cells[, 2]; shift <- cells[, 3]; x <- cells[, -(1:3), drop = FALSE]
  fit <- switch(task$family,
    lm = lm(y ~ 0 + x),
    negbin = MASS::glm.nb(y ~ x[, -1]),
    glm(y ~ x[, -1], get(sub("gamma", "Gamma", task$family))(task$link), weights = w, offset = shift))
  list(coef = I(coef(fit)), se = I(sqrt(diag(vcov(fit)))), theta = fit$theta %||% Inf)
}

answers <- lapply(jsonlite::read_json(file.path(folder, "tasks.json")), function(task)
  tryCatch(default_fit(task), error = function(e) NULL))
cat(jsonlite::toJSON(list(version = format(getRversion()), answers = answers),
                     digits = I(17), auto_unbox = TRUE, na = "string", null = "null"))
