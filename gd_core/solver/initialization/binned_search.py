"""The search of a large dataset through its binned rows, and the test that the bins hid no better fit."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.formula.model import FormulaModel
from gd_core.losses import Squared
from gd_core.numerics import whitening
from gd_core.numerics.binning import BinnedRows
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.sampling import SAMPLE_SIZE, add_rows, find_extreme_rows, sample_rows
from gd_core.solver.initialization.best_minimum import BestMinimum
from gd_core.validation import InputError

type Search = Callable[[Dataset], tuple[FormulaModel, BestMinimum]]

MAX_BINNING_ERROR = 1e-3  # relative difference between the squared error on the bins and on all the rows
MIN_GAIN_RATIO = 2  # of each term's reduction of the squared error, over the most that one bin can hide


def can_use_bins(formula: FormulaModel, row_count: int) -> bool:
    """Return whether `formula` is smooth and needs a search, so that bins of `row_count` rows may speed up its fit.

    For a sinusoid they only replace the sample that a large dataset is first fitted on.
    """
    if formula.has_corners or formula.is_linear_in(formula.names):
        return False
    return not formula.is_periodic or row_count > 2 * SAMPLE_SIZE


def search_with_bins(
    search: Search, dataset: Dataset, bins: BinnedRows | None, is_periodic: bool
) -> tuple[FormulaModel, BestMinimum, bool]:
    """Return the result of `search` for `dataset`, and whether `bins` of its rows represent them near that minimum.

    Bins would average out a fast wave, so a periodic formula is searched on the rows. They suit its minimum if their
    error there is a small part of what each of its terms explains.
    """
    if bins and not is_periodic and (result := _search_bins(search, dataset, bins)):
        return *result, True
    formula, minimum = search(dataset)
    if not (bins and is_periodic):
        return formula, minimum, False
    with np.errstate(all="ignore"):
        loss, error = _compute_binning_error(formula, dataset, bins, minimum.theta)
        gain = _compute_smallest_gain(formula, bins, minimum.theta)
    return formula, minimum, error <= MAX_BINNING_ERROR * min(loss, gain)


def _search_bins(
    search: Search, dataset: Dataset, bins: BinnedRows
) -> tuple[FormulaModel, BestMinimum] | None:
    """Run `search` for a formula's minimum on `bins`, the rows of `dataset` averaged in intervals of x.

    Return its result, or None unless it is shown to hold for all the rows. A feature narrower than a bin, such as a
    sharp peak, can lower the squared error by at most that bin's variance. So the fit stands if each of its terms
    explains more, and its error on all the rows is as binned.
    """
    with suppress(InputError), np.errstate(all="ignore"):
        formula, minimum = search(bins.dataset)
        if _compute_smallest_gain(formula, bins, minimum.theta) > MIN_GAIN_RATIO * bins.max_bin_variance:
            loss, error = _compute_binning_error(formula, dataset, bins, minimum.theta)
            if error <= MAX_BINNING_ERROR * loss:
                extremes = find_extreme_rows(dataset.x)  # the indices in `minimum` refer to the bins
                sample = add_rows(sample_rows(len(dataset.y), SAMPLE_SIZE), extremes)
                return formula, minimum._replace(required_row_indices=extremes, sample_indices=sample)
    return None


def _build_objective(formula: FormulaModel, dataset: Dataset) -> ChunkedObjective:
    """Return the mean squared error of `formula` on `dataset`."""
    return ChunkedObjective.from_dataset(formula, Squared(), dataset, None, np.eye(len(formula.names)))


def _compute_binning_error(
    formula: FormulaModel, dataset: Dataset, bins: BinnedRows, theta: Array
) -> tuple[float, float]:
    """Return the mean squared error at `theta` according to `bins`, and its distance from that on `dataset`."""
    binned = float(_build_objective(formula, bins.dataset).value(theta)[0]) + bins.residual_variance
    return binned, abs(float(_build_objective(formula, dataset).value(theta)[0]) - binned)


def _compute_smallest_gain(formula: FormulaModel, bins: BinnedRows, theta: Array) -> float:
    """Return the least that the whole curve, or a non-constant linear term of it, lowers the mean squared error."""
    objective = _build_objective(formula, bins.dataset)
    prediction, jacobian = formula.derivative(objective.x, theta)
    mean = np.average(prediction, weights=objective.row_weights)
    total_gain = np.average((prediction - mean) ** 2, weights=objective.row_weights)
    if not (linear := formula.linear_indices):
        return float(total_gain)
    root = whitening.compute_jacobian_root(objective, theta)[0][:, linear]
    gains = (theta[linear, 0] / whitening.compute_column_norms(whitening.compute_whitening_matrix(root))) ** 2
    return float(gains[np.ptp(jacobian[0, linear], axis=1) > 0].min(initial=total_gain))
