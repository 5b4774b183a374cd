"""Downloadable files. Each format escapes user-supplied text, so that it is never executed."""
