# pmsampsize's sample sizes, for each kind of outcome and each way of giving the expected fit.
source("../../cohorts.R")
library(pmsampsize)
calls <- alist(
  pmsampsize(type = "b", csrsquared = 0.288, parameters = 24, prevalence = 0.174),
  pmsampsize(type = "b", nagrsquared = 0.15, parameters = 43, prevalence = 0.57),
  pmsampsize(type = "b", cstatistic = 0.7145, parameters = 43, prevalence = 0.57, seed = 123456),
  pmsampsize(type = "b", cstatistic = 0.89, parameters = 24, prevalence = 0.174, seed = 123456),
  pmsampsize(type = "c", rsquared = 0.2, parameters = 25, intercept = 1.9, sd = 0.6),
  pmsampsize(type = "s", csrsquared = 0.051, parameters = 30, rate = 0.065, timepoint = 2, meanfup = 2.07)
)
cases <- lapply(calls, function(call) {
  found <- eval(call)
  # The table's last row repeats the largest size.
  criteria <- head(unname(found$results_table[, "Samp_size"]), -1)
  list(call = deparse1(call), criteria = criteria, sample_size = found$sample_size, r2 = c(found$rsquared, found$r2a))
})
save_reference("pmsampsize", "pmsampsize", list(cases = cases))
