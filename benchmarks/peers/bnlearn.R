# Usage: Rscript bnlearn.R CODES_FILE N_ROWS N_STATES...
# Prints the wall and CPU seconds of one fit, then an arc a line, by position.
arguments <- commandArgs(trailingOnly = TRUE)
n_rows <- as.integer(arguments[2])
sizes <- as.integer(arguments[-(1:2)])
codes <- file(arguments[1], "rb")
columns <- lapply(sizes, function(size) {
  structure(readBin(codes, "integer", n_rows, size = 1) + 1L,
            levels = as.character(seq_len(size)), class = "factor")
})
close(codes)
frame <- data.frame(setNames(columns, seq_along(sizes) - 1), check.names = FALSE)

options(warn = -1)  # It warns of each declared state that no row has.
suppressMessages(library(bnlearn))
time <- system.time({
  graph <- hc(frame, score = "bic")
  fitted <- bn.fit(graph, frame)
})
cat(time[["elapsed"]], time[["user.self"]] + time[["sys.self"]], "\n")
write.table(arcs(graph), quote = FALSE, row.names = FALSE, col.names = FALSE)
