# A persistent worker: Rscript worker.R, with requests on descriptor 3 and replies on 4.
#
# Every message is a length, as one double, and then that many bytes. A request is JSON. A reply is
# JSON followed by the doubles that it lists, so no number is ever rounded on the way.

local({
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  runner <- new.env(parent = globalenv())
  sys.source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "answer.R"), runner, chdir = TRUE)

  requests <- file("/dev/fd/3", "rb", raw = TRUE)
  replies <- file("/dev/fd/4", "wb", raw = TRUE)
  writeLines("samefold is listening", replies)
  send <- function(bytes) {
    writeBin(as.double(length(bytes)), replies, endian = "little")
    writeBin(bytes, replies)
  }
  repeat {
    size <- readBin(requests, "double", endian = "little")
    if (!length(size)) break
    reply <- runner$answer(rawToChar(readBin(requests, "raw", size)))
    send(charToRaw(reply$header))
    send(reply$numbers)
    flush(replies)
  }
})
