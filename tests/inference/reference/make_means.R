# Writes means.json for test_means.py. Run it in this folder: Rscript make_means.R
suppressMessages({library(emmeans); library(marginaleffects); library(splines); library(jsonlite)})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
by_code_point <- function(data) {
  data[] <- lapply(data, function(x) if (is.factor(x)) factor(as.character(x), sort(levels(x), method = "radix")) else x)
  data
}
cars <- mtcars
quine <- by_code_point(MASS::quine)
insurance <- by_code_point(MASS::Insurance)
papers <- by_code_point(pscl::bioChemists)
housing <- transform(by_code_point(MASS::housing), Sat = MASS::housing$Sat)
chicks <- transform(as.data.frame(ChickWeight), Chick = as.integer(as.character(Chick)), Diet = as.integer(Diet))
tight <- glm.control(1e-12)

numbers <- function(grid, ...) {
  table <- summary(grid, infer = TRUE, ...)
  list(estimate = table[[attr(table, "estName")]], std_error = table$SE, p_value = table$p.value,
       conf_low = table[[grep("LCL|lower", names(table))]])
}
both <- function(shown, linked = shown, method = "revpairwise", adjust = "tukey", ...) {
  list(means = numbers(shown, type = "response")[-3],
       contrasts = numbers(contrast(linked, method, ...), adjust = adjust, type = "link"))
}

set.seed(1)
ordered <- ordinal::clm(Sat ~ Infl + Type * Cont, data = housing, weights = Freq, gradTol = 1e-10)
choices <- nnet::multinom(Sat ~ Infl + Type, housing, Freq, trace = FALSE, Hess = TRUE, reltol = 1e-15)
odds <- contrast(emmeans(choices, ~ Infl * Sat, mode = "latent"), "trt.vs.ctrl", by = "Infl", name = "odds")
two_part <- function(model) both(regrid(emmeans(model(art ~ fem + mar + ment | mar + kid5, papers, reltol = 1e-16), ~fem), "log"))
robust <- lm(mpg ~ factor(cyl) + wt, cars, weights = gear)
logistic <- glm(low ~ lwt * smoke + factor(race), binomial, MASS::birthwt, control = tight)
slopes <- function(table) list(estimate = table$estimate, std_error = table$std.error)
write_json(list(
  two_valued = both(emmeans(lm(mpg ~ factor(cyl) * am + log(wt) + vs, cars), ~ cyl | am)),
  several_terms = both(emmeans(glm(Days ~ Eth * Sex + Age, poisson, quine, control = tight), ~ Eth * Sex | Age), adjust = "holm"),
  offset = both(emmeans(glm(Claims ~ Group + Age + offset(log(Holders)), poisson, insurance, control = tight), ~Age), adjust = "bonferroni"),
  spline = both(emmeans(lm(mpg ~ ns(hp, 3) + poly(wt, 2), cars), ~hp, at = list(hp = c(100, 200, 150), wt = 2:3)),
                method = "trt.vs.ctrl", ref = 3, adjust = "none"),
  empty_cell = both(emmeans(lm(mpg ~ factor(cyl) * factor(gear), cars), ~ cyl | gear)),
  nested = both(emmeans(lm(weight ~ factor(Diet) + factor(Chick) + Time, chicks), ~Diet)),
  robust = both(emmeans(robust, ~cyl, vcov. = sandwich::vcovHC(robust, "HC3"))),
  dunnett = both(emmeans(lm(mpg ~ factor(carb) + wt, cars), ~carb), method = "trt.vs.ctrl", ref = 2, adjust = "mvt"),
  ordinal = both(regrid(emmeans(ordered, ~ Infl | Sat, mode = "prob"), "logit"), emmeans(ordered, ~Infl)),
  multinomial = both(regrid(emmeans(choices, ~ Infl | Sat, mode = "prob", df = Inf), "logit"), update(odds, by = "odds", df = Inf)),
  zero = two_part(pscl::zeroinfl), hurdle = two_part(pscl::hurdle),
  effects = list(slope = slopes(avg_slopes(logistic, variables = "lwt", by = c("race", "smoke"))),
                 difference = slopes(avg_comparisons(logistic, variables = "smoke", by = "race")))
), "means.json", digits = I(10), auto_unbox = TRUE, na = "null", pretty = TRUE)
