"""Numbers, units, LaTeX and descriptions of results as text."""
