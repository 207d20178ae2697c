# A package's data set, written to an Arrow file for Python to read like any other.

fit_data_set <- function(sample, options) {
  found <- new.env()
  # A lazily loaded data set may sit in a file of another name, where `data` does not look.
  data_sets <- asNamespace(options$package)[[".__NAMESPACE__."]][["lazydata"]]
  rows <- get0(options$name, data_sets, inherits = FALSE)
  if (is.null(rows)) {
    utils::data(list = options$name, package = options$package, envir = found)
    rows <- found[[options$name]]
  }
  if (!is.data.frame(rows)) stop(options$package, " has no data frame ", options$name, call. = FALSE)
  columns <- unlist(lapply(names(rows), function(name) exported(rows[[name]], name)), recursive = FALSE)
  arrow::write_ipc_file(list2DF(columns), options$path, compression = "uncompressed")
  list()
}

# A column as a list of vectors that Arrow stores as R's models would read them.
exported <- function(column, name) {
  if (is.data.frame(column) || NCOL(column) > 1) {
    parts <- if (is.data.frame(column)) column else asplit(unclass(column), 2)
    labels <- paste(name, if (is.null(names(parts))) seq_along(parts) else names(parts), sep = ".")
    return(unlist(unname(Map(exported, parts, labels)), recursive = FALSE))
  }
  if (is.list(column) || is.complex(column) || is.raw(column)) return(list())
  if (inherits(column, "POSIXct")) attr(column, "tzone") <- "UTC"
  if (!inherits(column, c("factor", "Date", "POSIXct", "integer64"))) {
    values <- as.vector(unclass(column))
    span <- attr(column, "na_range")
    in_span <- if (is.null(span)) FALSE else values >= span[1] & values <= span[2]
    column <- replace(values, which(values %in% attr(column, "na_values") | in_span), NA)
  }
  stats::setNames(list(column), name)
}
