# For each size, the features of glmnet's last solution within it, refitted with a little ridge.
source(commandArgs(trailingOnly = TRUE)[1])

X <- read_matrix("X")
y <- factor(read_array("y"))
test <- read_matrix("test")
sizes <- read_array("sizes")
path <- suppressWarnings(
  glmnet(X, y, "multinomial", type.multinomial = "grouped", nlambda = 300, lambda.min.ratio = 1e-3, dfmax = 2 * max(sizes))
)
used <- as.matrix(path$beta[[1]] != 0)

labels <- sapply(sizes, function(size) {
  columns <- which(used[, max(which(colSums(used) <= size))])
  part <- function(M) cbind(as.matrix(M[, columns, drop = FALSE]), 0, 0)  # glmnet needs two columns
  if (!length(columns)) {
    return(rep(which.max(table(y)) - 1, nrow(test)))
  }
  fit <- suppressWarnings(glmnet(part(X), y, "multinomial", alpha = 0, lambda = c(1, 0.3, 0.1, 0.03, 0.01)))
  max.col(matrix(predict(fit, part(test), s = 0.01), nrow(test)), "first") - 1
})
write_array("labels", labels)
answer("done")
