# tmle::tmle, for one binary treatment. Python has named the columns as its formulas need: A, Delta and Y.

fit_tmle <- function(sample, options) {
  frame <- package_frame(sample, options$names, options$categorical)
  n <- nrow(frame)
  # tmle loses the name of a lone covariate, and stops without any. A constant changes no fit.
  covariates <- frame[unlist(options$covariates)]
  for (i in seq_len(max(2 - ncol(covariates), 0))) covariates[[paste0("samefold_constant", i)]] <- 0
  arguments <- c(list(Y = frame[["Y"]], A = frame[["A"]], W = covariates), lapply(options$arguments, unlist))
  arguments$Delta <- frame[["Delta"]]
  arguments[names(options$columns)] <- sample$columns[unlist(options$columns)]
  if (!is.null(arguments$pDelta1)) arguments$pDelta1 <- cbind(arguments$pDelta1, arguments$pDelta1)
  arguments[names(options$libraries)] <- Map(make_library, options$libraries, names(options$libraries))
  folds <- if (is.null(options$folds)) rep(1, n) else sample$columns[[options$folds]]
  accepted <- names(formals(tmle::tmle))
  if (max(folds) > 1) arguments[[if ("V.Q" %in% accepted) "V.Q" else "V"]] <- max(folds)
  if ("evalATT" %in% accepted) arguments$evalATT <- FALSE

  watch_tmle(sample, options, folds)
  # Passing names, not values, keeps the data out of R's messages.
  fit <- do.call(tmle::tmle, sapply(names(arguments), as.name), envir = list2env(arguments))
  require_called("tmle", "estimateQ")
  seen$live <- list(fit)
  observed <- if (is.null(arguments$Delta)) rep(TRUE, n) else arguments$Delta == 1
  report_training_rows(folds, observed)
  types <- c(fit$Qinit$type, fit$g$type, fit$g.Delta$type)
  if (!all(grepl("user-supplied|SuperLearner|No missingness", types))) note_fault("main_terms_instead")
  if (seen$detail) keep_tmle_stages(fit, options$arms)
  list(estimates = tmle_estimates(fit, options))
}

# nolint start: object_name_linter.
watch_tmle <- function(sample, options, folds) {
  watch_super_learner(sample, options, function(design) as.integer(rownames(design)))
  hook("stats", "glm.fit", function(original, x, ..., offset = NULL) {
    model <- original(x, ..., offset = offset)
    if (isTRUE(seen$in_regression)) seen$training <- c(seen$training, list(as.integer(rownames(x))))
    # Only the fluctuation has an offset. Python has the same limit on its score.
    if (is.null(offset)) note_if_diverged(model)
    weighted <- x * model$prior.weights
    solved <- abs(crossprod(weighted, model$y - model$fitted.values)) <= 1e-6 * colSums(weighted)
    if (!is.null(offset) && !isTRUE(all(solved))) note_fault("diverged_fluctuation")
    model
  })
  # tmle has its own binding of SuperLearner, which the hook above does not reach.
  learning <- function(original, ids) {
    learn <- function(Y, X, ..., id) {
      rows <- as.integer(rownames(X))
      if (isTRUE(seen$in_regression)) seen$training <- c(seen$training, list(rows))
      SuperLearner::SuperLearner(Y, X, ..., id = ids[rows])
    }
    `environment<-`(original, list2env(list(SuperLearner = learn), parent = environment(original)))
  }
  # tmle has no argument for folds, but keeps each `id` whole. Given one for each fold, it must draw ours.
  hook("tmle", "estimateQ", function(original, ..., id) {
    seen$in_regression <- TRUE
    on.exit(seen$in_regression <- FALSE)
    learning(original, id)(..., id = if (max(folds) > 1) folds else id)
  })
  hook("tmle", "estimateG", function(original, ..., id) learning(original, id)(..., id = id))
}
# nolint end

# A fold counts as used if some regression was fitted on exactly the observed rows outside it.
report_training_rows <- function(folds, observed) {
  used <- vapply(seq_len(max(folds)), function(fold) {
    any(vapply(seen$training, identical, NA, which(observed & (folds != fold | max(folds) == 1))))
  }, NA)
  keep_vector(folds * used[folds], "folds")
}

tmle_estimates <- function(fit, options) {
  wanted <- options$estimands
  rows <- Map(function(kind, arm) {
    name <- c(mean = paste0("EY", arm), difference = "ATE", ratio = "RR", odds_ratio = "OR")[[kind]]
    found <- fit$estimates[[name]]
    if (is.null(found)) return(NULL) # before 2.0.1 there are no means by arm
    logged <- !is.null(found$var.log.psi)
    values <- c(found$psi, found$CI)
    # tmle always sets the treated against the untreated.
    if (kind != "mean" && arm == 0) values <- (if (logged) 1 / values else -values)[c(1, 3, 2)]
    se <- sqrt(if (logged) found$var.log.psi else found$var.psi)
    names(values) <- c("estimate", "lower", "upper")
    c(values, se = se[[1]], p_value = found$pvalue[[1]], log_scale = logged)
  }, wanted$kind, options$arms[wanted$plan])
  if (!any(lengths(rows))) stop("This release of tmle gives no mean for a lone plan.", call. = FALSE)
  c(list(estimand = wanted$name[lengths(rows) > 0]), as.data.frame(do.call(rbind, unname(rows))))
}

keep_tmle_stages <- function(fit, arms) {
  for (plan in seq_along(arms)) {
    arm <- arms[plan]
    following <- (if (arm == 1) fit$g$g1W else 1 - fit$g$g1W) * fit$g.Delta$g1W[, arm + 1]
    keep_vector(pmin(pmax(following, fit$gbound[1]), fit$gbound[2]), "probability", plan)
    keep_vector(fit$Qinit$Q[, arm + 1], "regression", plan)
    keep_vector(fit$Qstar[, arm + 1], "targeting", plan)
    keep_vector(fit$estimates$IC[[paste0("IC.EY", arm)]], "curve", plan)
  }
}
