# What the R adapters share: the arrays in the folder named last on the command line, and the clock.
suppressPackageStartupMessages(library(glmnet))
folder <- tail(commandArgs(trailingOnly = TRUE), 1)

read_array <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}

write_array <- function(name, values) writeBin(as.double(values), file.path(folder, name))

read_matrix <- function(name) {
  part <- function(suffix) read_array(paste0(name, ".", suffix))
  shape <- part("shape")
  if (!file.exists(file.path(folder, paste0(name, ".indptr")))) {
    return(matrix(part("data"), shape[1], shape[2], byrow = TRUE))
  }
  sparseMatrix(j = part("indices"), p = part("indptr"), x = part("data"), dims = shape, index1 = FALSE)
}

answer <- function(...) {
  cat(paste(...), "\n", sep = "")
  flush(stdout())
}

# system.time() counts whole milliseconds.
seconds_for <- function(expression) {
  gc()
  start <- Sys.time()
  force(expression)
  as.double(Sys.time() - start, units = "secs")
}

# R follows an error with "Execution halted"; the cause must be the last line of the log.
options(error = function() {
  cat(gsub("\\s+", " ", geterrmessage()), "\n", file = stderr())
  quit(status = 1)
})
