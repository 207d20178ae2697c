# What a finished call was given and what it answered, as plain lists. Python decides what they mean.

describe_call <- function(name, frame, call, fit, inner) {
  force(call)
  found <- tryCatch(
    suppressMessages(suppressWarnings(
      if (startsWith(name, "lmtp")) describe_lmtp(frame, fit, inner) else describe_ltmle(frame, fit)
    )),
    error = function(condition) list(unreadable = conditionMessage(condition))
  )
  c(list(name = name, given = names(call)[-1]), found)
}

plain_columns <- function(data) {
  lapply(as.list(data), function(x) if (is.factor(x) || is.character(x)) as.character(x) else as.double(x))
}

factor_levels <- function(data) lapply(Filter(is.factor, as.list(data)), levels)

# Each learner and screen of a SuperLearner library, with the package that defines it, if one does.
describe_library <- function(library) {
  lapply(unname(as.list(library)), lapply, function(name) {
    wrapper <- if (name != "glm") get0(name, asNamespace("SuperLearner"), mode = "function")
    packaged <- !is.null(wrapper) && isNamespace(environment(wrapper))
    list(name = name, package = if (packaged) environmentName(environment(wrapper)) else "")
  })
}

lmtp_answer <- function(fit) c(fit$estimate@x, fit$estimate@std_error, fit$estimate@conf_int)

# `inner` holds the calls that lmtp_survival made, one for each horizon.
describe_lmtp <- function(frame, fit, inner) {
  tasks <- if (length(inner)) lapply(inner, `[[`, "task") else list(frame$task)
  task <- tasks[[length(tasks)]]
  if (is.null(task)) stop("this release does not show its folds")
  roles <- c("trt", "outcome", "outcomes", "baseline", "time_vary", "cens", "compete", "id")
  roles <- lapply(mget(roles, frame, ifnotfound = list(NULL)), unname)
  settings <- c("k", "mtp", "bounds", "weights", "estimator", "control")
  list(
    data = plain_columns(as.data.frame(frame$data)[unique(unlist(roles))]),
    levels = factor_levels(frame$data),
    arguments = c(roles, mget(settings, frame, ifnotfound = list(NULL))),
    outcome_type = if (task$survival) "survival" else task$outcome_type,
    default_control = lmtp::lmtp_control(),
    libraries = lapply(mget(c("learners_trt", "learners_outcome"), frame), describe_library),
    plans = list(plain_columns(task$shifted[unlist(roles$trt)])),
    folds = lapply(tasks, function(task) {
      held_out <- lapply(task$folds, `[[`, "validation_set")
      rep(seq_along(held_out), lengths(held_out))[order(unlist(held_out))]
    }),
    answers = lapply(if (length(inner)) lapply(inner, `[[`, "fit") else list(fit), lmtp_answer),
    monotone = if (length(inner)) lapply(unclass(fit), lmtp_answer)
  )
}

describe_ltmle <- function(frame, fit) {
  inputs <- frame$inputs
  data <- frame$data
  named <- function(positions) names(data)[positions]
  nodes <- inputs$all.nodes
  id <- if (length(frame$id) == 1) data[[frame$id]] else frame$id
  settings <- c(
    "gbounds", "Yrange", "stratify", "SL.cvControl", "gcomp", "iptw.only", "variance.method",
    "observation.weights"
  )
  list(
    data = plain_columns(data),
    levels = factor_levels(data),
    arguments = c(mget(settings, frame), list(id = as.character(id))),
    nodes = lapply(nodes[c("A", "C", "Y", "LY", "baseline")], named),
    survival = inputs$survivalOutcome,
    targeted_variance = inputs$variance.method != "ic",
    Qform = if (length(frame$Qform)) lapply(unname(inputs$Qform), describe_formula),
    gform = if (is.character(frame$gform)) lapply(unname(inputs$gform), describe_formula),
    known = if (is.numeric(inputs$gform)) slices(inputs$gform, named(nodes$AC)),
    libraries = list(g = describe_library(inputs$SL.library.g), Q = describe_library(inputs$SL.library.Q)),
    plans = slices(inputs$regimes, named(nodes$A)),
    certain_nodes = certainties(inputs, nodes$AC, frame$deterministic.g.function, "prob1"),
    certain_outcomes = certainties(
      inputs, sort(c(nodes$AC, nodes$LY)), frame$deterministic.Q.function, "Q.value", FALSE
    ),
    msm = if (inherits(fit, "ltmleMSM")) describe_msm(frame, named(inputs$final.Ynodes)),
    answers = ltmle_answers(fit, if (frame$iptw.only) "iptw" else if (frame$gcomp) "gcomp" else "tmle")
  )
}

# An array of rows by columns by plans, as one list of columns for each plan.
slices <- function(array, names) {
  lapply(seq_len(dim(array)[3]), function(plan) {
    stats::setNames(lapply(seq_along(names), function(column) as.double(array[, column, plan])), names)
  })
}

describe_formula <- function(text) {
  terms <- stats::terms(stats::as.formula(text), allowDotAsName = TRUE)
  offsets <- vapply(as.list(attr(terms, "variables"))[-1][attr(terms, "offset")], deparse1, "")
  list(terms = c(attr(terms, "term.labels"), offsets), intercept = attr(terms, "intercept"))
}

describe_msm <- function(frame, horizons) {
  measures <- frame$summary.measures
  shape <- c(dim(frame$inputs$regimes)[3], length(colnames(measures)), length(horizons))
  weights <- frame$msm.weights
  list(
    model = describe_formula(frame$working.msm),
    horizons = horizons,
    summaries = slices(aperm(array(as.double(measures), shape), 3:1), colnames(measures)),
    weights = if (is.character(weights)) weights else if (length(unique(c(weights))) < 2) "equal" else "own"
  )
}

# What a deterministic function says at each node: of the data as observed, and then as each plan sets them.
certainties <- function(inputs, at, rule, field, ...) {
  if (is.null(rule)) return(NULL)
  nodes <- inputs$all.nodes
  found <- lapply(at, function(node) {
    lapply(0:dim(inputs$regimes)[3], function(plan) {
      data <- inputs$data
      if (plan) for (i in which(nodes$A < node)) data[[nodes$A[i]]] <- inputs$regimes[, i, plan]
      said <- rule(data, node, nodes, ...)
      replace(rep(NA_real_, nrow(data)), which(said$is.deterministic %in% TRUE), as.double(said[[field]]))
    })
  })
  stats::setNames(found, names(inputs$data)[at])
}

ltmle_answers <- function(fit, estimator) {
  summary <- summary(fit, estimator = estimator)
  if (inherits(fit, "ltmleMSM")) return(unname(summary$cmat[, 1:4, drop = FALSE]))
  measures <- if (is.null(summary$effect.measures)) summary["treatment"] else summary$effect.measures
  lapply(Filter(length, measures), function(x) as.double(c(x$estimate, x$std.dev, x$CI)))
}
