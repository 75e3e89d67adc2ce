# cv.glmnet's grouped multinomial model at its defaults. Prints the seconds and the features at lambda.min.
source(commandArgs(trailingOnly = TRUE)[1])

X <- read_matrix("X")
y <- factor(read_array("y"))
folds <- read_array("folds")
tune <- function(X, y, folds) {
  cv.glmnet(X, y, family = "multinomial", type.multinomial = "grouped", foldid = folds)
}

# A tiny fit of the same storage kind loads R's lazy code and method tables before the clock starts.
set.seed(0)
tiny <- matrix(rnorm(180), 60)
if (!is.matrix(X)) tiny <- Matrix(tiny, sparse = TRUE)
invisible(tune(tiny, gl(2, 30), rep(1:3, 20)))

answer("ready")
seconds <- seconds_for(fit <- tune(X, y, folds))
write_array("probabilities", predict(fit, read_matrix("test"), s = "lambda.min", type = "response"))
selected <- Reduce(`|`, lapply(coef(fit, s = "lambda.min"), function(beta) beta[-1, 1] != 0))
answer(seconds, sum(selected))
