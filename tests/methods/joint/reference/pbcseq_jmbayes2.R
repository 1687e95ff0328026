# JMbayes2's posteriors for log bilirubin in pbcseq, with transplant as censoring. It takes some ten minutes.
source("../../../cohorts.R")
suppressMessages(library(JMbayes2))
visits <- transform(pbcseq, years = day / 365.25, y = log(bili))
cox <- coxph(Surv(time, event) ~ age + female, data = liver)
mixed <- list(
  linear = lme(y ~ years, random = ~ years | id, data = visits,
    control = lmeControl(opt = "optim", msMaxIter = 500)),
  spline = lme(y ~ ns(years, knots = 2, Boundary.knots = c(0, 14.5)),
    random = ~ ns(years, knots = 2, Boundary.knots = c(0, 14.5)) | id, data = visits,
    control = lmeControl(opt = "optim", msMaxIter = 500)))

# Survival from a landmark to a later time, by integration over the patient's line for 1,000 posterior draws.
# This version's own predict() mixes standardised and original scales.
survival_of <- function(fit, id, landmark, end) {
  draws <- lapply(fit$mcmc[c("betas1", "sigmas", "D", "bs_gammas", "gammas", "alphas", "W_std_gammas",
    "Wlong_std_alphas")], function(chains) do.call(rbind, chains))
  seen <- visits[visits$id == id & visits$years <= landmark, ]
  z <- cbind(1, seen$years)
  times <- seq(0.025, end, by = 0.05)
  basis <- splineDesign(unlist(fit$control$knots), times, ord = 3)
  own <- unlist(liver[liver$id == id, c("age", "female")])
  mean(sapply(round(seq(1, nrow(draws$D), length.out = 1000)), function(k) with(draws, {
    prior <- solve(matrix(D[k, c(1, 2, 2, 3)], 2))
    covariance <- solve(prior + crossprod(z) / sigmas[k]^2)
    centre <- covariance %*% (prior %*% betas1[k, ] + crossprod(z, seen$y) / sigmas[k]^2)
    noise <- crossprod(chol(covariance), matrix(rnorm(200), 2))
    # The line's value, and then its average so far.
    weights <- cbind(sum(alphas[k, ]), times * sum(alphas[k, ] / seq_len(ncol(alphas))))
    baseline <- c(basis %*% bs_gammas[k, ]) + sum(own * gammas[k, ]) - W_std_gammas[k] - Wlong_std_alphas[k]
    hazard <- 0.05 * exp(baseline + weights %*% (c(centre) + cbind(noise, -noise)))
    mean(exp(-colSums(hazard))) / mean(exp(-colSums(hazard[times < landmark, ])))
  })))
}
windows <- expand.grid(later = 1:2, id = c(2, 7, 11, 15, 25), landmark = 1:3)
windows <- with(windows, cbind(id, c(1, 3, 5)[landmark], c(3, 5, 8, 10)[landmark + later - 1]))

posterior <- function(trajectory, association, forms, n_iter = 11500, predicts = FALSE) {
  fit <- jm(cox, mixed[[trajectory]], time_var = "years", functional_forms = forms, n_chains = 3,
    n_iter = n_iter, n_burnin = 1500, n_thin = 5, seed = 123, cores = 1)
  draws <- do.call(cbind, lapply(c("betas1", "sigmas", "D", "gammas", "alphas"), function(part) {
    own <- do.call(rbind, fit$mcmc[[part]])
    `colnames<-`(own, paste0(part, ":", colnames(own)))
  }))
  found <- list(trajectory = trajectory, association = association,
    mean_and_sd = apply(draws, 2, function(one) c(mean(one), sd(one)), simplify = FALSE))
  if (predicts) {
    set.seed(1)
    found$id_landmark_end_survival <- unname(cbind(windows, apply(windows, 1, function(w) {
      survival_of(fit, w[1], w[2], w[3])
    })))
  }
  found
}
fits <- list(
  value = posterior("linear", "value", ~ value(y), 21500, predicts = TRUE),
  slope = posterior("linear", "slope", ~ slope(y)),
  area = posterior("linear", "average", ~ area(y)),
  value_slope = posterior("linear", "value+slope", ~ value(y) + slope(y)),
  value_area = posterior("linear", "value+average", ~ value(y) + area(y), 61500, predicts = TRUE),
  ns2 = posterior("spline", "value", ~ value(y))
)
# It overstates the SDs of the baseline predictors, unless the baseline hazard's smoothing is fixed.
fixed <- jm(cox, mixed$linear, time_var = "years", n_iter = 7500, cores = 1,
  priors = list(A_tau_bs_gammas = 1e6, B_tau_bs_gammas = 1e5))
save_reference("pbcseq_jmbayes2", c("JMbayes2", "nlme", "survival"),
  list(fits = fits, sds_with_smoothing_fixed = as.list(fixed$statistics$SD$gammas)))
