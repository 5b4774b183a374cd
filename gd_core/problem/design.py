"""The design matrix of w·x + b for a dataset: feature names, scaling and redundancy."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.dataset import Dataset
from gd_core.diagnostics import Diagnostic
from gd_core.numerics.moments import Moments
from gd_core.problem.features import Feature, FeatureSet
from gd_core.problem.options import Options
from gd_core.problem.parameter_space import FeatureScaler
from gd_core.validation import MAX_MAGNITUDE, InputError

ROUNDING_SAMPLE_ROWS = 256
MAX_ADJUSTMENT = 4  # of a column, in multiples of its own rounding error


class Design(NamedTuple):
    """The features of w·x + b, with their moments and scalers."""

    moments: Moments
    is_informative: Mask
    solver_scaler: FeatureScaler  # the scaling that the solver uses
    standard_scaler: FeatureScaler  # always standardized, whatever the solver uses
    parameter_names: tuple[str, ...]  # the coefficients, then the intercept b

    @property
    def identity_scaler(self) -> FeatureScaler:
        """The scaler that keeps every feature as it is."""
        is_kept = np.ones_like(self.is_informative)
        return FeatureScaler.from_moments(
            self.solver_scaler.features, self.moments, is_kept, standardize=False
        )

    @property
    def scaled_moments(self) -> Moments:
        """The moments of y and of the kept features, as `solver_scaler` scales them."""
        return self.moments.rescale_columns(
            self.solver_scaler.is_kept, self.solver_scaler.centre, self.solver_scaler.scale
        )


def compute_moments(dataset: Dataset, features: FeatureSet) -> Moments:
    """Return the moments of `features` and y, with redundancy judged at the precision of the caller's x."""
    values = features.compute_values(dataset.x)
    if not features.is_identity and not np.abs(values).max() <= MAX_MAGNITUDE:
        degree = max(len(feature.columns) for feature in features.features)
        raise InputError(
            f"x to the power {degree} exceeds {MAX_MAGNITUDE:g}. Standardize, or use a lower degree."
        )
    moments = Moments.from_arrays(values, dataset.y, dataset.row_weights)
    return (
        moments.remove_rounding(_simulate_rounding(dataset, features, moments))
        if dataset.epsilons
        else moments
    )


def remove_input_rounding(dataset: Dataset, columns: Collection[int]) -> Array:
    """Return `dataset.x`, with those `columns` that are collinear to within rounding made exactly so.

    A formula has no features to drop, and would otherwise fit the rounding error with huge opposite
    parameters.
    """
    indices = sorted(columns)
    epsilons = {i: dataset.epsilons[column] for i, column in enumerate(indices) if column in dataset.epsilons}
    if len(indices) < 2 or not epsilons:
        return dataset.x
    used = Dataset(
        dataset.x if len(indices) == dataset.x.shape[1] else dataset.x[:, indices],
        dataset.y,
        epsilons=epsilons,
    )
    features = FeatureSet.from_dataset(used, degree=1, standardize=False)
    moments = compute_moments(used, features)
    independent, error_scales = (
        moments.find_informative_columns(),
        _estimate_error_scales(used, features, moments),
    )
    if independent.all():
        return dataset.x
    x, root, mean = dataset.x.copy(order="F"), moments.covariance_root[:, :-1], moments.mean[:-1]
    centred = used.x[:, independent] - mean[independent]
    scale = moments.deviation[:-1][independent]
    for i in np.flatnonzero(~independent):
        coefficients = np.linalg.lstsq(root[:, independent] / scale, root[:, i])[0] / scale
        combination = mean[i] + centred @ coefficients
        if np.std(combination - used.x[:, i]) <= MAX_ADJUSTMENT * error_scales[i]:
            x[:, indices[i]] = combination
    return x


def _estimate_error_scales(dataset: Dataset, features: FeatureSet, moments: Moments) -> Array:
    """Return a bound on the RMS rounding error of each column of x. It is 0 for float64 columns."""
    error_scales, feature_deviations = np.zeros(dataset.x.shape[1]), moments.deviation
    for column, epsilon in dataset.epsilons.items():
        feature_index = features.features.index(Feature((column,)))
        offset, scale = features.recurrences[column, :2, 0]  # x = offset + scale * feature
        mean, deviation = (
            offset + scale * moments.mean[feature_index],
            scale * feature_deviations[feature_index],
        )
        # The power 0.75 allows for digits lost in earlier arithmetic, such as centring in float32.
        error_scales[column] = epsilon * abs(mean) + epsilon**0.75 * deviation
    return error_scales


def _simulate_rounding(dataset: Dataset, features: FeatureSet, moments: Moments) -> Array:
    """Perturb a sample of x by its rounding error, and return the features' change, scaled for an RMS."""
    sample = dataset.x[np.linspace(0, len(dataset.x) - 1, ROUNDING_SAMPLE_ROWS, dtype=int)]
    signs = np.random.default_rng(0).choice([-1, 1], sample.shape)
    perturbed = sample + signs * _estimate_error_scales(dataset, features, moments)
    return (features.compute_values(perturbed) - features.compute_values(sample)) / np.sqrt(
        ROUNDING_SAMPLE_ROWS
    )


def build_design(dataset: Dataset, features: FeatureSet, options: Options) -> Design:
    """Return the `Design` of `features`. Redundant ones are dropped, unless `options` keeps them."""
    moments = compute_moments(dataset, features)
    is_informative = moments.find_informative_columns()
    is_kept = is_informative | options.keeps_redundant_columns
    solver_scaler, standard_scaler = (
        FeatureScaler.from_moments(features, moments, is_kept, standardize)
        for standardize in (options.is_standardized, True)
    )
    names = list_parameter_names(dataset, features)
    return Design(moments, is_informative, solver_scaler, standard_scaler, names)


def list_parameter_names(dataset: Dataset, features: FeatureSet) -> tuple[str, ...]:
    """Return the name of the coefficient of each of `features`, and then b."""
    coefficient_names = [f"w for {name}" for name in features.format_names(dataset)]
    if features.is_identity and len(dataset.names) < 2:
        count = len(coefficient_names)
        coefficient_names = ["w"] if count == 1 else [f"w{i + 1}" for i in range(count)]
    return (*coefficient_names, "b")


def diagnose_redundant_features(
    labels: list[str], inputs: Design, scaler: FeatureScaler
) -> Iterator[Diagnostic]:
    """Yield a warning for each constant or collinear feature. `labels` names all, and the fit uses `scaler`."""
    for i in np.flatnonzero(~inputs.is_informative).tolist():
        is_constant, is_dropped = bool(inputs.moments.is_constant[i]), not scaler.is_kept[i]
        yield Diagnostic(
            "redundant-feature", {"feature": labels[i], "is_constant": is_constant, "is_dropped": is_dropped}
        )
