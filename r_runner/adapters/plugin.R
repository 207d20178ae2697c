# A user's R function as a method.

plugin <- new.env()

# In samefold's own words, which quote no row.
refuse <- function(problem) stop(errorCondition(problem, class = "samefold"))

note_paths <- function(kind, paths) {
  if (!is.character(paths)) return(invisible())
  paths <- paths[!is.na(paths) & nzchar(paths) & nchar(paths, "bytes") < 1024]
  seen[[kind]] <- c(seen[[kind]], ifelse(startsWith(paths, "/"), paths, file.path(getwd(), paths)))
}

# Readers written in R open a connection, and compiled ones first ask R about the path.
watch_files <- function() {
  for (opener in c("file", "gzfile", "bzfile", "xzfile")) {
    hook("base", opener, function(original, description = "", open = "", ...) {
      note_paths(if (any(grepl("[wa+]", open))) "written" else "read", description)
      original(description, open, ...)
    })
  }
  kinds <- c(normalizePath = "read", path.expand = "read", file.info = "read", file.exists = "sought",
             Sys.glob = "sought")
  Map(function(name, kind) {
    hook("base", name, function(original, ...) {
      if (...length()) note_paths(kind, ..1)
      original(...)
    })
  }, names(kinds), kinds)
  # A folder is known by its files of the kinds that were found, so that other files can come and go.
  for (lister in c("list.files", "dir")) {
    hook("base", lister, function(original, path = ".", ...) {
      found <- original(path, ...)
      endings <- union(c(".R", ".r"), regmatches(found, regexpr("[.][[:alnum:]]+$", found)))
      depth <- if (isTRUE(list(...)$recursive)) "/**/*" else "/*"
      note_paths("sought", as.vector(outer(path, paste0(depth, endings), paste0)))
      found
    })
  }
}

# Sourced once per worker. What it draws meanwhile must not depend on which sample comes first.
load_plugin <- function(file, name) {
  if (is.null(plugin$home)) {
    generator <- globalenv()$.Random.seed
    set.seed(0)
    setwd(dirname(file))
    source(file, encoding = "UTF-8")
    plugin$home <- globalenv()
    assign(".Random.seed", generator, plugin$home) # nolint: object_name_linter.
  }
  found <- get0(name, plugin$home, mode = "function", inherits = FALSE)
  if (is.null(found)) refuse(paste("Its file defines no function", name))
  found
}

fit_plugin <- function(sample, options) {
  watch_files()
  fit <- load_plugin(options$file, options$name)
  frame <- list2DF(sample$columns[options$frame])
  given <- list(
    frame = frame,
    nodes = options$nodes,
    plans = lapply(options$plans, function(plan) list2DF(planned_treatments(sample, plan, frame))),
    folds = if (!is.null(options$folds)) as.integer(sample$columns[[options$folds]]),
    tables = sample$tables
  )
  result <- do.call(fit, c(list(given), options$arguments))
  nested <- is.list(result) && !is.data.frame(result) && !is.null(result$estimates)
  estimates <- if (nested) result$estimates else result
  if (!is.list(estimates) || is.null(estimates$estimand)) {
    refuse("It must return a data frame with the columns estimand, estimate and se")
  }
  for (stage in if (!is.data.frame(result)) result$stages) {
    plan <- match(stage$plan, names(options$plans))
    keep_vector(stage$values, "stage", stage$name, plan, max(stage$visit, 0))
  }
  # A column of NA or of text would otherwise be taken for absent.
  unreadable <- !vapply(estimates, is.numeric, NA) & names(estimates) != "estimand"
  estimates <- as.list(estimates)
  estimates[unreadable] <- lapply(estimates[unreadable], function(x) rep(NA_real_, length(x)))
  list(estimates = estimates)
}
