# The plain R calls that benchmarks/ times samefold against: Rscript baseline_fits.R JOB.json
#
# Prints the CPU seconds for each sample, the estimates of the last, and the peak memory.

job <- jsonlite::read_json(commandArgs(trailingOnly = TRUE), simplifyVector = TRUE, simplifyMatrix = FALSE)
reader <- arrow::RecordBatchFileReader$create(arrow::ReadableFile$create(job$samples))
read_sample <- function(i) as.data.frame(reader$get_batch(i - 1))
planned <- function(sample, plan) sample[sprintf("samefold:plan:%s:%s", plan, job$treatment)]

call_ltmle <- function(sample) {
  data <- sample[job$columns]
  data[job$observed] <- lapply(data[job$observed], function(x) ltmle::BinaryToCensoring(is.uncensored = x))
  regimes <- lapply(job$plans, function(plan) unname(as.matrix(planned(sample, plan))))
  fit <- function(abar) {
    summary(suppressMessages(ltmle::ltmle(
      data, job$treatment, job$observed, unlist(job$covariates), job$outcome,
      abar = abar, variance.method = "ic", estimate.time = FALSE
    )))
  }
  if (length(regimes) == 1) return(fit(regimes[[1]])$treatment$estimate)
  fits <- lapply(regimes[-1], function(regime) fit(list(regime, regimes[[1]]))$effect.measures)
  c(fits[[1]]$control$estimate, vapply(fits, function(x) x$treatment$estimate, 0))
}

# With `labels` lmtp is given Python's folds, so that the answers can be checked.
call_lmtp <- function(sample, labels = sample[["samefold:fold"]]) {
  if (!is.null(labels)) {
    options(baseline_folds = lapply(1:5, function(v) {
      list(training_set = which(labels != v), validation_set = which(labels == v))
    }))
    given <- function(count) getOption("baseline_folds")
    asNamespace("lmtp")$LmtpTask$set("private", "make_folds", given, overwrite = TRUE)
  }
  data <- sample[job$columns]
  vapply(job$plans, function(plan) {
    shifted <- replace(data, job$treatment, planned(sample, plan))
    shifted[job$observed] <- 1
    suppressWarnings(getExportedValue("lmtp", job$estimator)(
      data, job$treatment, job$outcome, job$baseline, lapply(job$covariates, unlist), job$observed,
      shifted = shifted, folds = 5,
      control = lmtp::lmtp_control(.learners_outcome_folds = 2, .learners_trt_folds = 2)
    ))$estimate@x
  }, 0)
}

cpu <- function(expression) {
  sum(system.time(expression, gcFirst = !identical(job$garbage, "timed"))[c("user.self", "sys.self")])
}

if (job$call == "mclapply") {
  loadNamespace("lmtp")
  samples <- lapply(seq_len(reader$num_record_batches), read_sample)
  estimates <- parallel::mclapply(samples, call_lmtp, mc.cores = 2)[[length(samples)]]
  seconds <- NA
} else {
  fit <- if (job$call == "ltmle") call_ltmle else call_lmtp
  invisible(fit(utils::head(read_sample(1), 2000)))
  seconds <- numeric()
  for (i in seq_len(reader$num_record_batches)) {
    sample <- read_sample(i)
    seconds[i] <- cpu(estimates <- fit(sample))
  }
}
peak <- as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
answer <- list(seconds = seconds, estimates = unname(estimates), megabytes = peak / 1024)
cat(jsonlite::toJSON(answer, digits = NA), "\n")
