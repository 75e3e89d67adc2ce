# glmnet's path. It standardises X itself, with divisor n, faster than R could and without making it dense.
source(commandArgs(trailingOnly = TRUE)[1])

X <- read_matrix("X")
Y <- matrix(read_array("response"), nrow(X), byrow = TRUE)
alphas <- read_array("alphas")
family <- if (ncol(Y) == 1) "gaussian" else "mgaussian"

solve_path <- function(lambda, request) {
  if (request == "default") {
    return(glmnet(X, Y, family, lambda = lambda))
  }
  glmnet(X, Y, family, lambda = lambda, thresh = as.double(request), maxit = 1e8)
}

save_records <- function(fit) {
  betas <- if (ncol(Y) == 1) list(fit$beta) else fit$beta
  records <- lapply(seq_along(betas), function(column) {
    entries <- summary(betas[[column]])
    rbind(entries$j - 1, entries$i - 1, rep(column - 1, nrow(entries)), entries$x)
  })
  write_array("records", unlist(records))
}

fit <- solve_path(alphas[1:2], "default")
answer(packageVersion("glmnet"), paste0("(R ", getRversion(), ")"))
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  if (request == "save") {
    save_records(fit)
    answer("saved")
  } else {
    answer(seconds_for(fit <- solve_path(alphas, request)))
  }
}
