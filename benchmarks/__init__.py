"""Benchmarks of Descent Lab against other libraries. Run `python -m benchmarks`."""
