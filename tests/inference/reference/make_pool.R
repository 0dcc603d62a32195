# Writes pool.json for test_pool.py. Run it in this folder: Rscript make_pool.R
suppressMessages({library(mice); library(jsonlite)})
# The same fixed fillings as in the test, so that no data need be kept.
filled <- lapply(1:5, function(m) {
  within(airquality, {
    Ozone <- ifelse(is.na(Ozone), 10 + (seq_along(Ozone) * (7 + m)) %% 61, Ozone)
    Solar.R <- ifelse(is.na(Solar.R), 40 * m + seq_along(Ozone), Solar.R)
  })
})
pooled <- function(fit, formula, smaller) {
  fits <- function(own) as.mira(lapply(filled, function(data) fit(own, data)))
  table <- summary(pool(fits(formula)), conf.int = TRUE)
  joint <- D1(fits(formula), fits(smaller))$result
  list(estimate = table$estimate, std_error = table$std.error, df = table$df, p_value = table$p.value,
       conf_low = table$conf.low, joint = joint[c(1, 4)])
}
logistic <- function(formula, data) glm(formula, binomial, data, control = glm.control(1e-14))
at_a_row <- sapply(filled, function(data) {
  unlist(predict(lm(Ozone ~ Solar.R + Wind + factor(Month), data), list(Solar.R = 100, Wind = 9, Month = 6), se.fit = TRUE)[1:2])
})
row <- pool.scalar(at_a_row[1, ], at_a_row[2, ]^2, n = 153, k = 7)
write_json(list(
  gaussian = pooled(lm, Ozone ~ Solar.R + Wind + factor(Month), Ozone ~ factor(Month)),
  binomial = pooled(logistic, I(Ozone > 40) ~ Solar.R + Wind + factor(Month), I(Ozone > 40) ~ factor(Month)),
  row = c(row$qbar, sqrt(row$t), row$qbar - qt(0.975, row$df) * sqrt(row$t))
), "pool.json", digits = I(10), pretty = TRUE)
