"""Caches of computed results, and the scheduler that shares the processor between sessions."""
