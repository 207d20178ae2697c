# Reading one sample from its Arrow file.

# Text becomes a factor with the levels that occur, in their own order or else in byte order, as in Python.
as_plain <- function(column, levels_from = column) {
  if (is.factor(levels_from)) return(factor(as.character(column), levels(droplevels(levels_from))))
  if (is.character(column)) factor(column, sort(unique(levels_from), method = "radix")) else column
}

read_columns <- function(source) {
  file <- arrow::ReadableFile$create(source$path)
  on.exit(file$close())
  batch <- arrow::RecordBatchFileReader$create(file)$get_batch(source$batch)
  # One call converts every column; a call for each would cost more than a small fit.
  columns <- stats::setNames(as.list(as.data.frame(batch)), names(batch))[source$stored_as]
  names(columns) <- source$columns
  shared <- unlist(source$levels_from)
  plain <- lapply(columns, as_plain)
  plain[names(shared)] <- Map(as_plain, columns[names(shared)], columns[shared])
  seen$digests <- c(seen$digests, vapply(plain, value_digest, ""))
  plain
}

read_sample <- function(request) {
  list(
    columns = if (!is.null(request$sample)) read_columns(request$sample),
    tables = lapply(request$tables, function(source) list2DF(read_columns(source)))
  )
}

# The columns of `names`, a map from the file's names to those that a package may put in a formula.
# Further names, after a category's own, are those of indicators of its later levels, which take its place.
package_frame <- function(sample, names, categorical) {
  frame <- list2DF(stats::setNames(sample$columns[names(names)], vapply(names, `[[`, "", 1)))
  for (name in unlist(categorical)) {
    levelled <- as.factor(frame[[name]])
    # R makes no contrasts of a lone level, and leaves a constant out.
    frame[[name]] <- if (nlevels(levelled) > 1) levelled else as.double(levelled) - 1
  }
  for (spread in names[lengths(names) > 1]) {
    codes <- as.integer(frame[[spread[1]]])
    frame[spread[-1]] <- lapply(seq_along(spread)[-1], function(level) as.double(codes == level))
    frame[[spread[1]]] <- NULL
  }
  frame
}

# A plan's treatment columns, typed like those of `frame`.
planned_treatments <- function(sample, plan, frame) {
  Map(
    function(treatment, column) {
      values <- sample$columns[[column]]
      if (is.factor(frame[[treatment]])) factor(values, levels(frame[[treatment]])) else values
    },
    names(plan$columns), plan$columns
  )
}
