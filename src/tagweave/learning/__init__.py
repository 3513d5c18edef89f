"""Arrays in, scores out. Knows no files, URLs or images."""
