# One replicate of the trial estimators through survival: Rscript baseline_trials.R FOLDER
#
# The folder holds the person-visits and the rows that Python stacked or matched, so R is spared that work.
# Prints the CPU seconds, and each Cox model's coefficient of treatment.

library(survival)
folder <- commandArgs(trailingOnly = TRUE)
read <- function(name) as.data.frame(arrow::read_ipc_file(file.path(folder, paste0(name, ".arrow"))))
models <- c(
  "time_updated_cox", "stacked_itt", "per_protocol", "sequential_stratification", "risk_set_matching"
)
stacks <- sapply(models, read, simplify = FALSE)
visits <- read("visits")
visits$treated_before <- ave(visits$A, visits$id, FUN = function(a) c(0, head(a, -1)))
eligible <- visits[visits$treated_before == 0, ]
entries <- data.frame(id = eligible$id, trial = eligible$start, arm = eligible$A, entry = eligible$L)
later <- merge(entries, eligible)
later <- later[later$arm == 0 & later$start > later$trial, ]
first <- as.matrix(visits[visits$start == 0, c("V", "L")])

# nolint start: object_usage_linter. `weight` and `cluster` are columns.
replicate_once <- function() {
  glm(A ~ L + V, binomial, eligible)
  glm(A ~ factor(start - trial) + entry + V, binomial, later)
  for (arm in split(stacks$per_protocol, stacks$per_protocol$x1)) {
    fit <- coxph(Surv(start, stop, event) ~ x2 + x3, arm, weights = weight, cluster = cluster, model = TRUE)
    steps <- basehaz(fit, centered = FALSE)
    steps <- steps[!duplicated(steps$hazard), ]
    sum(rowMeans(exp(-outer(steps$hazard, exp(drop(first %*% coef(fit)))))) * diff(c(steps$time, 5)))
    first_trial <- arm[arm$stratum == 0, ]
    survfit(Surv(start, stop, event) ~ 1, first_trial, weights = weight, se.fit = FALSE, robust = FALSE)
  }
  vapply(stacks, function(rows) {
    terms <- c(grep("^x", names(rows), value = TRUE), "strata(stratum)")
    model <- reformulate(terms, quote(Surv(start, stop, event)))
    coef(coxph(model, rows, weights = weight, cluster = cluster))[["x1"]]
  }, 0)
}
# nolint end

estimates <- replicate_once()
seconds <- replicate(9, sum(system.time(replicate_once())[c("user.self", "sys.self")]))
cat(jsonlite::toJSON(list(seconds = seconds, estimates = unname(estimates)), digits = NA), "\n")
