"""Statistical inference at a minimum: metrics, standard errors, intervals and residual diagnostics."""
