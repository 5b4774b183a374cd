"""The tolerances that decide when a run stops, and when two results are equal. Each is dimensionless.

Thresholds that belong to one algorithm, such as a sample size or a step limit, are in that algorithm's module.
"""

# Stationarity. The scaled gradient norm is about the RMS distance of the predictions from those at the minimum,
# as a fraction of the scale of y.

CONVERGENCE_TOLERANCE = 1e-6  # far below any measurement's noise, and well above rounding error
PLATEAU_GRADIENT_TOLERANCE = 1e-20  # even x⁶ has a larger gradient, until it is very close to its minimum
NEGATIVE_CURVATURE_TOLERANCE = 1e-3  # of the reference curvature; a less negative one may be rounding error
SENSITIVITY_TOLERANCE = 1e-5  # a parameter whose whole start range moves the predictions less has no effect
ZERO_ERROR_TOLERANCE = 1e-7  # a smaller residual counts as 0; the interior-point solver gets well below it
MAX_RELATIVE_ROUNDING = 1e-3  # the most that rounding error may raise the convergence tolerance to

# A converged run continues to these scaled gradient norms, since textbook answers are quoted to many digits.

FUNCTION_STOP_TOLERANCE = 1e-20  # near the minimum of x⁴, the gradient is tiny long before x is accurate
QUADRATIC_STOP_TOLERANCE = 1e-15  # steps on the moments are nearly free, so go to rounding error
SQUARED_LOSS_STOP_TOLERANCE = 1e-12  # NIST certifies 11 digits
BINARY_STOP_TOLERANCE = 1e-11  # about 10 digits of a logistic fit
ROBUST_LOSS_STOP_TOLERANCE = 1e-9  # the estimated scale c is far less precise
LARGE_DATASET_STOP_TOLERANCE = 1e-8  # each step is costly, and this is 1e-5 of a standard error
MIN_LOGISTIC_STOP_TOLERANCE = 1e-14  # for a large dataset whose loss is nearly 0; close to rounding error
SAMPLE_STOP_TOLERANCE = 0.002  # a tenth of the distance from a sample's minimum to the full dataset's
NONCONVEX_SAMPLE_TOLERANCE = 1e-4  # runs at one minimum must also agree within `PREDICTION_TOLERANCE`

# Progress.

STAGNATION_TOLERANCE = 1e-5  # relative; a second-order method that gains less in 20 steps has no minimum near
STEP_TOLERANCE = 1e-10  # of a variable's magnitude; a shorter step changes no digit that is shown
DECREASE_TOLERANCE = 1e-24  # of a function's scale: the square of the precision at which a step ends
NEGLIGIBLE_STEP_TOLERANCE = (
    1e-12  # of the start box's width; a shorter refinement would only lengthen the path
)
LOSS_ROUNDING_TOLERANCE = 1e-9  # a smaller relative change in a sum over many rows may be rounding error

# Equality of results.

RELATIVE_LOSS_TOLERANCE = 1e-8  # converged runs at one minimum agree in their loss to this fraction
ZERO_LOSS_TOLERANCE = 1e-15  # of the reference loss; it compares exact fits, whose losses are rounding error
SEARCH_LOSS_TOLERANCE = 1e-6  # the relative precision of the search's short descents
UNCONVERGED_LOSS_TOLERANCE = 1e-4  # an unconverged run must beat the best minimum by more, to be reported
PREDICTION_TOLERANCE = 0.01  # of a typical error; closer curves look identical on a plot
EQUIVALENCE_TOLERANCE = 1e-6  # of the predictions' standard deviation; a symmetry holds far more exactly
POSITION_TOLERANCE = 0.01  # of the start box's width; symmetric copies of a minimum are much farther apart
FUNCTION_POSITION_TOLERANCE = 1e-3  # the same for a function, whose minima have no predictions to compare

# Rank.

RANK_TOLERANCE = 1e-12  # a smaller singular value of a column-normalized Jacobian is rounding error
COLLINEARITY_TOLERANCE = 1e-11  # a column with a smaller relative residual on the others is their combination
SINGULAR_CURVATURE_TOLERANCE = (
    1e-14  # a smaller eigenvalue of a matrix with a unit diagonal is rounding error
)
