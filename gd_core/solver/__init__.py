"""How it is minimized: starts, default settings, the driver, termination tests and refinement."""
