"""Bundled and uploaded datasets, the user's edits, and their conversion to the core's input."""
