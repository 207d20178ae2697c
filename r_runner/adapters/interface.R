# For audits: the arguments of every function that some packages export, and of their S3 methods.

fit_interface <- function(sample, options) {
  packages <- lapply(stats::setNames(nm = unlist(options$packages)), function(package) {
    namespace <- asNamespace(package)
    exported <- sapply(getNamespaceExports(namespace), getExportedValue, ns = namespace, simplify = FALSE)
    registered <- if (!isBaseNamespace(namespace)) unlist(getNamespaceInfo(namespace, "S3methods")[, 3])
    hidden <- setdiff(names(namespace), names(exported))
    methods <- mget(intersect(as.character(registered), hidden), namespace)
    functions <- Filter(is.function, c(exported, methods))
    lapply(functions[sort(as.character(names(functions)))], function(f) lapply(as.list(formals(f)), deparse1))
  })
  list(text = jsonlite::toJSON(packages, auto_unbox = TRUE))
}
