# Times lmerTest on the cells that `peers mixed` exported: one model per column named gene*.
# Prints the seconds per fit, then each gene's estimate.
suppressMessages(library(lmerTest))
cells <- read.csv(commandArgs(trailingOnly = TRUE)[1])
genes <- grep("^gene", names(cells), value = TRUE)
estimate <- function(gene) {
  cells$x <- cells[[gene]]
  fit <- suppressMessages(lmer(score ~ x + quality + other + (1 | sample), cells))
  summary(fit)$coefficients["x", "Estimate"]
}
invisible(estimate(genes[1]))
seconds <- system.time(estimates <- sapply(genes, estimate))[["elapsed"]]
cat(seconds / length(genes), estimates, "\n")
