# Rscript pooled_ratios.R > pooled_ratios.json
suppressMessages({library(mice); library(jsonlite)})
set.seed(1)
d <- data.frame(a = rnorm(60), b = rnorm(60), c = rnorm(60))
d$y <- rbinom(60, 1, plogis(d$a + 0.7 * d$b))
d$a[1:15] <- NA; d$b[10:30] <- NA
sets <- lapply(complete(mice(d, m = 4, printFlag = FALSE), "all"), round, 2)
fits <- function(formula) lapply(sets, function(one) eval(bquote(glm(.(formula), binomial, one))))
test <- function(smaller) {
  mitml::testModels(fits(y ~ a + b + c), fits(smaller), method = "D4", data = sets)$test[1:4]
}
cat(toJSON(list(
  mitml = as.character(packageVersion("mitml")),
  y = d$y, x = unname(lapply(sets, function(one) unname(as.matrix(one[1:3])))),
  without_b_c = test(y ~ a), without_a = test(y ~ b + c)
), digits = 12, auto_unbox = TRUE))
