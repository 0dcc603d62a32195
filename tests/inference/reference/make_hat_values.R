# Writes hat_values.json: lme4's diagnostics of mixed models. Run from this folder.
library(lme4)
library(jsonlite)

sleep <- lmer(Reaction ~ Days + (Days | Subject), sleepstudy)
plates <- lmer(diameter ~ 1 + (1 | plate) + (1 | sample), Penicillin)
cakes <- lmer(angle ~ temp + recipe + (1 | recipe:replicate), cake[-(1:40 * 3), ])
first <- function(values) unname(head(values, 12))
of <- function(fit) list(leverage = first(hatvalues(fit)), cooks_distance = first(cooks.distance(fit)))
found <- list(sleep = of(sleep), plates = of(plates), cakes = of(cakes), vif = unname(car::vif(cakes)[, 1]))
writeLines(toJSON(found, digits = 8), "hat_values.json")
