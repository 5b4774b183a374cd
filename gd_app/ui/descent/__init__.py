"""The tabs of the Descent page."""
