# drtmle::drtmle, for the two arms of one binary treatment. Python has named the columns A and Y.

fit_drtmle <- function(sample, options) {
  frame <- package_frame(sample, options$names, options$categorical)
  n <- nrow(frame)
  covariates <- frame[unlist(options$covariates)]
  if (!ncol(covariates)) covariates$samefold_constant <- 0
  folds <- if (is.null(options$folds)) rep(1, n) else sample$columns[[options$folds]]
  arguments <- c(
    list(Y = frame[["Y"]], A = frame[["A"]], W = covariates, a_0 = options$arms, cvFolds = max(folds)),
    options$arguments
  )
  if (!is.null(options$known)) {
    treated <- sample$columns[[options$known]]
    arguments$gn <- list(1 - treated, treated)[options$arms + 1]
  }
  # drtmle looks a lone learner up by name, on the search path.
  learners <- Map(make_library, options$libraries, names(options$libraries))
  arguments[names(learners)] <- learners
  functions <- mget(as.character(unlist(learners)), learner_functions(), inherits = TRUE)
  attach(functions, name = "samefold:learners", warn.conflicts = FALSE)
  on.exit(detach("samefold:learners"))

  watch_drtmle(folds)
  # Passing names, not values, keeps the data out of R's messages.
  fit <- do.call(drtmle::drtmle, sapply(names(arguments), as.name), envir = list2env(arguments))
  seen$live <- list(fit)
  keep_vector(held_out_folds(folds), "folds")
  if (max(abs(fit$nuisance_drtmle$meanIC)) > 1 / n) note_fault("unsolved_equations")
  if (seen$detail) {
    for (plan in 1:2) {
      keep_vector(fit$nuisance_aiptw_c$gn[[plan]], "probability", plan)
      keep_vector(fit$nuisance_aiptw_c$Qn[[plan]], "regression", plan)
      keep_vector(fit$nuisance_drtmle$QnStar[[plan]], "targeting", plan)
      keep_vector(fit$ic_drtmle$ic[, plan], "curve", plan)
    }
  }
  list(estimates = drtmle_estimates(fit, options$estimands))
}

# nolint start: object_name_linter.
watch_drtmle <- function(folds) {
  # The manual lets `cvFolds` be each row's fold, but that stops with an error from R 4.2 on.
  hook("drtmle", "make_validRows", function(original, ...) unname(split(seq_along(folds), folds)))
  lapply(c("estimateQ", "estimateG", "estimateQrn", "estimategrn"), function(name) {
    hook("drtmle", name, function(original, ...) {
      rows <- match.call(original, as.call(list(original, ...)))$validRows
      seen$held_out[[name]] <- c(seen$held_out[[name]], list(rows))
      original(...)
    })
  })
  hook("drtmle", "fluctuateQ2", function(original, ..., Qn) {
    result <- original(..., Qn = Qn)
    unmoved <- mapply(function(after, before) all(after$est == before), result, Qn)
    if (any(unmoved)) note_fault("skipped_fluctuation")
    result
  })
  # A fluctuation that fails from its `start` is fitted again without one, and only that fit counts.
  hook("stats", "glm.fit", function(original, ..., start = NULL, offset = NULL) {
    model <- original(..., start = start, offset = offset)
    if (is.null(offset)) note_if_diverged(model)
    settled <- model$converged && max(abs(model$linear.predictors)) < 1e8
    if (!is.null(offset) && is.null(start) && !settled) note_fault("diverged_fluctuation")
    model
  })
}
# nolint end

# The folds, if every regression that drtmle fitted was asked to hold out each of them and nothing else.
held_out_folds <- function(folds) {
  shared <- vapply(seen$held_out, setequal, NA, unname(split(seq_along(folds), folds)))
  folds * (!is.null(seen$held_out$estimateQ) && all(shared))
}

drtmle_estimates <- function(fit, wanted) {
  on_log_scale <- function(link, slope) {
    list(
      f = function(eff) log(eff), f_inv = function(eff) exp(eff), h = function(est) exp(diff(link(est))),
      fh_grad = function(est) c(-1, 1) * slope(est)
    )
  }
  contrasts <- list(
    difference = c(-1, 1), ratio = on_log_scale(log, function(risk) 1 / risk),
    odds_ratio = on_log_scale(stats::qlogis, function(risk) 1 / (risk * (1 - risk)))
  )
  rows <- Map(function(kind, plan) {
    contrast <- contrasts[[kind]]
    row <- if (kind == "mean") plan else 1
    logged <- is.list(contrast)
    limits <- drtmle::ci(fit, contrast = contrast)$drtmle[row, ]
    names(limits) <- c("estimate", "lower", "upper")
    test <- drtmle::wald_test(fit, null = as.double(logged), contrast = contrast)$drtmle[row, ]
    se <- diff((if (logged) log else identity)(limits[2:3])) / (2 * stats::qnorm(0.975))
    c(limits, se = se[[1]], p_value = test[[2]], log_scale = logged)
  }, wanted$kind, wanted$plan)
  c(list(estimand = wanted$name), as.data.frame(do.call(rbind, unname(rows))))
}
