"""One curve for each group of rows, with optional shared parameters. `fitting` outlines the method."""
