# What several peers share.
files <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(files[1])

# The least CPU time of a call, over runs that are long enough for R's clock, and what it returned.
timed <- function(work) {
  clock <- function() sum(proc.time()[1:2])
  run <- function(repeats) {
    start <- clock()
    for (again in seq_len(repeats)) value <<- work()
    (clock() - start) / repeats
  }
  value <- NULL
  seconds <- run(1)
  if (seconds < 1) {
    repeats <- ceiling(0.05 / max(run(if (seconds < 0.1) 5 else 1), 2e-4))
    seconds <- min(replicate(if (seconds < 0.1) 3 else 1, run(repeats)))
  }
  list(seconds = seconds, value = value)
}

# Columns come as a file of doubles, which is far quicker to read than JSON.
read_columns <- function(table) {
  values <- readBin(table$file, "double", table$rows * length(table$names))
  columns <- lapply(seq_along(table$names), function(place) {
    column <- values[(place - 1) * table$rows + seq_len(table$rows)]
    if (all(column == round(column))) as.integer(column) else column
  })
  as.data.frame(setNames(columns, table$names))
}

answer <- function(found) jsonlite::write_json(found, files[2], digits = NA, auto_unbox = TRUE)
