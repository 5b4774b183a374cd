"""The `fit` entry point, and the outline of the solver."""

from collections.abc import Mapping, Sequence
from functools import partial

from numpy.typing import ArrayLike

from gd_core.arrays import Array
from gd_core.descent import Progress, SolverConfig
from gd_core.problem.aliases import accept_option_aliases
from gd_core.problem.constraints import normalize_bounds, normalize_fixed_values
from gd_core.problem.data_problem import Problem
from gd_core.problem.options import Options, normalize_range, normalize_starts
from gd_core.results.fit_result import Fit
from gd_core.solver import defaults, refinement
from gd_core.solver.deferred_runs import DeferredRuns, solve_from_single_start
from gd_core.solver.driver import run_solver, run_warm_up
from gd_core.solver.preparation import prepare_problem
from gd_core.solver.runs import Run
from gd_core.solver.starts import (
    add_fallback_starts,
    choose_starts,
    count_fallback_starts,
    drop_fallback_runs,
)


@accept_option_aliases
def fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    model: str | None = None,
    formula: str | None = None,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    degree: int = 1,
    units: int = Options.units,
    loss: str | None = None,
    loss_scale: float | None = None,
    penalty: float | None = None,
    standardize: bool | None = None,
    optimizer: str | None = None,
    beta: float | None = None,
    beta2: float | None = None,
    schedule: str | None = None,
    rate: float | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    start: ArrayLike | Mapping[str, float] | Sequence[Mapping[str, float]] | None = None,
    starts: int | None = None,
    w_range: ArrayLike | None = None,
    b_range: ArrayLike | None = None,
    seed: int | None = 0,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fit a model to data by gradient descent from several starts.

    A keyword that is None is chosen automatically. With none set, the descent runs until it converges.

    Parameters
    ----------
    x : array_like of shape (rows,) or (rows, columns)
        The inputs, with at most 2,000 columns. A data frame, Arrow table, dict of columns or structured
        array also supplies the column names. A column of text is categorical.
    y : array_like of shape (rows,)
        The target: numbers, or two class labels such as "yes" and "no". Rows are paired by position.
    model : {"line", "logistic", "wave", "neuron", "network"}, optional
        A key of `MODELS`. The default is "line", or "logistic" if `loss` is "log".
    formula : str, optional
        A custom model, such as "a*exp(b*x) + c", in place of `model`. Names other than inputs are parameters.
    sigma : array_like of shape (rows,) or float, optional
        The known standard deviation of each `y`. Residuals are divided by it, and standard errors are absolute.
    sample_weight : array_like of shape (rows,), optional
        The relative weight of each row's loss, in place of `sigma`. A whole number acts as that many copies of
        the row on the fitted parameters, and 0 leaves the row out.
    fixed : mapping of str to float, optional
        Parameters that keep the given values, such as {"b": 0}.
    bounds : mapping of str to (float or None, float or None), optional
        The (low, high) limits of parameters, such as {"k": (0, None)}. None leaves a side open.
    degree : int, default 1
        The highest power of the inputs and of their products, for "line" and "logistic".
    units : int, default 6
        The number of hidden units, for "network".
    loss : {"half-mse", "mse", "absolute", "huber", "cauchy", "log"}, optional
        A key of `LOSSES`. The default is "half-mse", or "log" for "logistic" and for a network with binary `y`.
    loss_scale : float, optional
        The scale c of the Huber and Cauchy losses, in the units of `y`. By default it is estimated from the data.
    penalty : float, optional
        The L2 regularization strength: adds penalty / 2 × Σw² to the loss, with w in the data's units.
    standardize : bool, optional
        Whether to descend on standardized inputs. The default is True unless `rate` is given.
    optimizer : str, optional
        A key of `OPTIMIZERS`: "gd", "momentum", "nesterov", "adagrad", "rmsprop", "adam", "newton",
        "gauss-newton" or "lbfgs".
    beta : float, optional
        The decay rate, in [0, 1), of the state of momentum, Nesterov, RMSProp or Adam. The default is 0.9.
    beta2 : float, optional
        The decay rate, in [0, 1), of Adam's mean squared gradient. The default is 0.999.
    schedule : {"constant", "step", "cosine", "line-search"}, optional
        The learning rate schedule, a key of `SCHEDULES`.
    rate : float, optional
        The learning rate. If given, it is used exactly, even if the descent diverges.
    steps : int, optional
        The exact number of steps. By default, each run stops when it converges.
    epochs : int, optional
        The exact number of passes over the rows, in place of `steps`.
    batch : int, optional
        The number of rows per step. The default is all rows.
    start : array_like, mapping or sequence of these, optional
        One or more starts, in the data's units. Each gives the parameters in order, such as (w, b), or
        some of them by name, such as {"a": 1}.
    starts : int, optional
        The number of random starts. The default is 8, or 0 if `start` is given.
    w_range, b_range : (float, float), optional
        The (low, high) ranges of w and b in random starts. They refer to standardized `x` if it is
        standardized. By default they are derived from the data.
    seed : int, default 0
        The seed for random starts, mini-batches and the search for initial values. None means 0.
    names : sequence of str, optional
        The names of the columns of `x`. They override its own labels.
    progress : callable, optional
        Called periodically with the completed fraction of the current stage, from 0 to 1.

    Returns
    -------
    Fit
        The best run's parameters and status, with all runs, the local minima and methods for prediction.
        Divergence is reported in its `status`, and raises no exception.

    Raises
    ------
    InputError
        If the data has missing or non-finite values or mismatched shapes, or an option is invalid.

    See Also
    --------
    minimize : Minimize a function that has no data.

    Examples
    --------
    >>> result = fit([5, 10, 15, 25], [5, 4.3, 3.7, 2.9])
    >>> result.status, round(float(result.weights[0]), 4), round(result.intercept, 4)
    ('converged', -0.1034, 5.3971)
    """
    options = Options(
        model=model, formula=formula, degree=degree, units=units, loss=loss, loss_scale=loss_scale,
        penalty=penalty, standardize=standardize, optimizer=optimizer, beta=beta, beta2=beta2,
        schedule=schedule, rate=rate, steps=steps, batch=batch, start=normalize_starts(start), starts=starts,
        w_range=normalize_range("w", w_range), b_range=normalize_range("b", b_range), seed=seed or 0,
        fixed=normalize_fixed_values(fixed), bounds=normalize_bounds(bounds), epochs=epochs,
    )  # fmt: skip
    problem = prepare_problem(
        x, y, options, names, progress=progress, sigma=sigma, sample_weight=sample_weight
    )
    return solve_problem(problem, options, progress=progress, defer_runs=True)


def solve_problem(
    problem: Problem,
    options: Options,
    starts: Array | None = None,
    progress: Progress | None = None,
    *,
    defer_runs: bool = False,
    max_steps: int | None = None,
) -> Fit:
    """Descend on `problem` from every start, refine the runs that have not converged, and return the result.

    `starts` has shape (parameters, runs), in solver coordinates. If it is None, `options` determines them.
    With `defer_runs`, runs that the answer does not depend on are computed on first use. `max_steps` is an
    upper bound on the automatic number of steps before refinement.
    """
    options = options.resolve_epochs(len(problem.y))
    sample = defaults.select_initial_problem(problem, options)  # all rows, unless the dataset is large
    fallback_count = count_fallback_starts(problem, options) if starts is None else 0
    run_count = len(options.start) + options.random_start_count if starts is None else starts.shape[1]
    config = defaults.build_solver_config(sample, options, run_count + fallback_count, max_steps)
    compute_runs = partial(_compute_runs, problem, sample, options, config, starts, fallback_count)
    if defer_runs and starts is None and (run := solve_from_single_start(problem, sample, options, progress)):
        runs = DeferredRuns(problem, run, partial(compute_runs, solution=run))
        return Fit(problem, options, config, runs, len(sample.y))
    return Fit(problem, options, config, compute_runs(progress), len(sample.y))


def _compute_runs(
    problem: Problem,
    sample: Problem,
    options: Options,
    config: SolverConfig,
    starts: Array | None,
    fallback_count: int,
    progress: Progress | None = None,
    solution: Run | None = None,
) -> list[Run]:
    """Return a finished run for each start. The runs begin on `sample`, and end on all the rows of `problem`."""
    if starts is None:
        starts = choose_starts(sample, options)
    if fallback_count:
        starts = add_fallback_starts(problem, starts)
    if problem.model.is_costly and options.optimizer is None and defaults.should_refine(problem, options):
        runs = run_warm_up(sample, config, starts, progress)
    else:
        runs = run_solver(sample, config, starts, progress)  # calls `descend` between convergence checks
    runs = refinement.refine_runs(problem, sample, options, runs, progress, solution)
    return drop_fallback_runs(problem, runs) if fallback_count else runs
