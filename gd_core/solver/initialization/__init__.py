"""Global search for the best minimum of a nonlinear model, so that the user need not give initial values."""
