# One request in, one reply out. The worker and the in-process engine both call `answer`.

for (part in c("sample.R", "receipt.R", "hooks.R", "learners.R", list.files("adapters", full.names = TRUE))) {
  sys.source(part, environment())
}

# What the current fit has shown so far; adapters and hooks add to it.
seen <- new.env()

note_fault <- function(code) seen$faults <- union(seen$faults, code)

keep_vector <- function(values, ...) seen$vectors[[paste(..., sep = "/")]] <- as.double(values)

# The type, the function and the text. Only the text can hold a row's values.
describe <- function(condition) {
  call <- conditionCall(condition)
  callee <- if (is.call(call)) call[[1]]
  named <- is.name(callee) || (is.call(callee) && identical(callee[[1]], quote(`::`)))
  c(class(condition)[1], if (named) deparse1(callee) else "",
    paste(conditionMessage(condition), collapse = " "))
}

answer <- function(json) {
  Encoding(json) <- "UTF-8"
  request <- jsonlite::parse_json(
    json, simplifyVector = TRUE, simplifyDataFrame = FALSE, simplifyMatrix = FALSE
  )
  rm(list = ls(seen), envir = seen)
  seen$vectors <- list()
  seen$detail <- isTRUE(request$detail)
  # `try` prints here the errors that a package catches, and the first is often the cause of the last.
  caught <- rawConnection(raw(), "w")
  earlier <- options(try.outFile = caught)
  on.exit({
    options(earlier)
    close(caught)
  })
  result <- tryCatch(
    withCallingHandlers(
      fit(request),
      warning = function(condition) {
        seen$warnings <- unique(c(seen$warnings, list(describe(condition))))
        tryInvokeRestart("muffleWarning")
      },
      message = function(condition) tryInvokeRestart("muffleMessage")
    ),
    error = function(condition) {
      list(error = describe(condition), unsupported = inherits(condition, "unsupported_release"))
    },
    finally = restore_hooks()
  )
  seen$caught <- utils::head(strsplit(rawToChar(rawConnectionValue(caught)), "\nError",
                                      useBytes = TRUE)[[1]], 1)
  encode(result)
}

fit <- function(request) {
  for (package in request$packages) loadNamespace(package)
  sample <- read_sample(request)
  set.seed(request$seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  started <- proc.time()[["elapsed"]]
  result <- get(paste0("fit_", request$adapter), mode = "function")(sample, request$options)
  seen$seconds <- proc.time()[["elapsed"]] - started
  result
}

encode <- function(result) {
  columns <- Filter(is.numeric, as.list(result$estimates))
  names(columns) <- sprintf("column/%s", names(columns))
  vectors <- c(columns, seen$vectors, list(seconds = seen$seconds))
  header <- list(
    estimands = as.character(result$estimates$estimand),
    error = as.character(result$error),
    unsupported = isTRUE(result$unsupported),
    warnings = as.character(unlist(seen$warnings)),
    caught = seen$caught,
    faults = as.character(seen$faults),
    read = unique(as.character(seen$read)),
    written = unique(as.character(seen$written)),
    sought = unique(as.character(seen$sought)),
    text = as.character(result$text),
    digests = as.character(seen$digests),
    packages = newly_loaded_packages(),
    vectors = names(vectors),
    lengths = unname(lengths(vectors))
  )
  list(
    header = enc2utf8(as.character(jsonlite::toJSON(header))),
    numbers = writeBin(as.double(unlist(vectors, use.names = FALSE)), raw(), endian = "little")
  )
}

# Asked of a new worker, to load its packages.
fit_nothing <- function(sample, options) list()
