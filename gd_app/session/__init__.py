"""One session's results, computed on demand."""
