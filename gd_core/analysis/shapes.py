"""Model selection among common curve shapes, for data with one input, by cross-validation."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gd_core.analysis.overfitting import assign_folds, count_scored_folds
from gd_core.arrays import Array, Mask
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.formula.binding import INVERSES
from gd_core.formula.model import FormulaModel, bind_formula
from gd_core.formula.parsing import parse_formula
from gd_core.numerics.sampling import sample_rows
from gd_core.solver.initialization.adaptive_sampling import search_all_rows
from gd_core.solver.initialization.origins import check_parameter_range
from gd_core.validation import InputError

MAX_ROW_COUNT = 100_000
MIN_ROW_COUNT = 8
NLL_TOLERANCE = 0.03  # a tie in validation NLL: interval widths that differ by 3%
MAX_OFFSET_RATIO = 3  # x is shifted if its minimum is more than this many times its range from 0
MIN_REVERSAL_COUNT = 2  # an oscillation changes direction at least this often within the data
MIN_REVERSAL_SIZE = 0.05  # a smaller fraction of a curve's range is not a change of direction
# Twice the held-out log-likelihood that a shape must gain over its special case: the 95% quantile of χ²(2).
MIN_LIKELIHOOD_RATIO = 6


@dataclass(frozen=True)
class Shape:
    """A family of curves, given by a formula template."""

    label: str
    template: str  # T stands for x, minus a round number near its minimum if it is far from 0
    min_input: float = -np.inf  # the shape does not apply to a lower x
    special_case: str = ""  # the key of a simpler shape that this one includes, if only as a limit

    def build_formula(self, x: Array) -> str:
        """Return this curve shape's formula: its template, with the placeholder T replaced by x.

        If the input values `x` are far from 0, T becomes x minus a round number near their minimum.
        """
        low, span = float(x.min()), float(np.ptp(x))
        if not span or abs(low) <= MAX_OFFSET_RATIO * span:
            return self.template.replace("T", "x")
        origin = round(low, -int(np.floor(np.log10(span))))
        return self.template.replace("T", f"(x {'-' if origin > 0 else '+'} {abs(origin):.12g})")


SHAPES = {
    "line": Shape("Line", "w*x + b"),
    "exponential": Shape("Exponential", "a*exp(b*T) + c"),
    "power": Shape("Power", "a*x^b"),
    "saturating": Shape("Saturating", "V*x/(K + x)"),
    "s-curve": Shape("S-curve", "a*sigmoid((x - m)/s) + c", special_case="exponential"),  # its tail
    # The four-parameter logistic. The response is y0 at a dose of 0, and tends to yinf.
    "dose-response": Shape("Dose–response", "yinf + (y0 - yinf)/(1 + (x/EC50)^h)", min_input=0),
    "peak": Shape("Peak", "a*exp(-((x - m)/s)^2/2) + c"),
    "lorentzian": Shape("Lorentzian", "a/(1 + ((x - m)/s)^2) + c"),
    "broken-stick": Shape("Broken stick", "a*min(x - k, 0) + b*max(x - k, 0) + c", special_case="line"),
    "double-exponential": Shape(
        "Double exponential", "a1*exp(-k1*T) + a2*exp(-k2*T) + c", special_case="exponential"
    ),
    "wave": Shape("Wave", "a*sin(w*T + b) + c"),
    "damped-wave": Shape("Damped wave", "a*exp(-k*T)*sin(w*T + b) + c", special_case="wave"),
    "logarithmic": Shape("Logarithmic", "a + b*log(x)"),
    "log-exponential": Shape("Exponential, in logs", "log(y) = a + b*T"),
    "log-power": Shape("Power, in logs", "log(y) = a + b*log(x)"),
}


@dataclass(frozen=True)
class ShapeScore:
    """The cross-validation scores of one shape."""

    name: str
    formula: str
    rmse: float  # on held-out rows, in y's units
    # Mean negative log-likelihood of the held-out rows, up to a constant. It also rewards calibrated
    # intervals.
    validation_nll: float


def rank_shapes(
    x: ArrayLike,
    y: ArrayLike,
    seed: int = 0,
    progress: Progress | None = None,
    *,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> list[ShapeScore]:
    """Rank common curve shapes by their cross-validated RMSE, on the folds of a fit's held-out score.

    Parameters
    ----------
    x : array_like of shape (rows,)
        One numeric input. At most 100,000 rows are used.
    y : array_like of shape (rows,)
        The target.
    seed : int, default 0
        Seeds the subsample, the folds and the search for initial values.
    progress : callable, optional
        Called with the completed fraction.
    sigma, sample_weight : array_like of shape (rows,), optional
        As in `fit`. They weight both the fits and the scores.

    Returns
    -------
    list of ShapeScore
        The `name`, `formula`, `rmse` and `validation_nll` of each shape, the lowest RMSE first. Shapes that
        are undefined on the data are omitted, and so are waves unless the data oscillate, and shapes that
        predict no better than a simpler shape that they include.

    Raises
    ------
    InputError
        If the data is invalid, `x` is not one numeric column, or there are fewer than 8 rows.
    """
    dataset = Dataset.from_arrays(x, y).with_weights(sample_weight, sigma)
    if dataset.x.shape[1] > 1 or dataset.categories:
        raise InputError("rank_shapes needs exactly one numeric input.")
    if dataset.sample_weight is not None:
        dataset = dataset.select_rows(np.flatnonzero(dataset.sample_weight))
    x, y = dataset.x[:, 0], dataset.y
    if len(y) < MIN_ROW_COUNT:
        raise InputError(
            f"Ranking shapes by cross-validation needs at least {MIN_ROW_COUNT} rows, not {len(y)}."
        )
    formulas = {name: shape.build_formula(x) for name, shape in SHAPES.items()}
    minima, rows = (x.min(), y.min()), sample_rows(len(y), MAX_ROW_COUNT, seed)
    dataset = dataset.select_rows(np.arange(len(y))[rows])
    x, y = dataset.x, dataset.y
    folds = assign_folds(len(y), seed)
    holdout_masks = [folds == fold for fold in range(count_scored_folds(len(y)))]

    ranked, wave_names = [], set()
    for completed, (name, text) in enumerate(formulas.items()):
        model = bind_formula(parse_formula(text), 1, ())
        is_undefined = minima[0] < SHAPES[name].min_input or model.find_undefined_call(np.array([minima[:1]]))
        if is_undefined or (model.logarithm and minima[1] <= 0):
            continue
        with np.errstate(all="ignore"):
            target = model.logarithm(y) if model.logarithm else y
            fitted, weights = np.full(len(y), np.nan), _compute_row_weights(model, dataset)
            for fold, is_held_out in enumerate(holdout_masks):
                if progress:
                    progress((completed + fold / len(holdout_masks)) / len(SHAPES))
                points, _ = search_all_rows(
                    model,
                    x[~is_held_out],
                    target[~is_held_out],
                    seed,
                    reduced_budget=True,
                    row_weights=None
                    if weights is None
                    else weights[~is_held_out] / weights[~is_held_out].mean(),
                )
                if points.size:
                    with suppress(InputError):  # `fit` would reject this shape, so it is not ranked
                        check_parameter_range(model, x, points[:, :1])
                        fitted[is_held_out] = model.predict(x[is_held_out], points[:, :1])[:, 0]
            is_tested = np.any(holdout_masks, axis=0)
            predicted = INVERSES[model.logarithm](fitted) if model.logarithm else fitted
            rmse = _compute_rmse(predicted - y, dataset.sample_weight, is_tested)
            nll = np.log(_compute_rmse(fitted - target, weights, is_tested))
            nll += target[is_tested].mean() if model.logarithm else 0
            if (
                weights is not None
            ):  # each row's noise is the weighted RMSE over the root of its relative weight
                nll -= np.log(weights[is_tested] / weights[is_tested].mean()).mean() / 2
        if np.isfinite(rmse) and (not model.is_periodic or _has_oscillation(model, x, points[:, :1])):
            wave_names |= {name} if model.is_periodic else set()
            ranked.append(ShapeScore(name, text, float(rmse), float(nll)))
    ranked = _drop_unsupported_shapes(ranked, wave_names, int(np.sum(holdout_masks)))
    # RMSEs that agree to 4 digits are a tie, which the simpler shape, listed first, wins.
    return sorted(ranked, key=lambda shape: float(f"{shape.rmse + 1e-6 * y.std():.4g}"))


def _compute_row_weights(model: FormulaModel, dataset: Dataset) -> Array | None:
    """Return the weight of each row of `dataset` on the scale that `model` fits, or None if it is unweighted."""
    if dataset.sigma is None:
        return dataset.sample_weight
    return model.transform_sigma(dataset.sigma, dataset.y) ** -2


def _compute_rmse(residuals: Array, weights: Array | None, rows: Mask) -> float:
    """Return the weighted root mean square of `residuals` over the mask `rows`."""
    return float(
        np.sqrt(np.average(residuals[rows] ** 2, weights=None if weights is None else weights[rows]))
    )


def _drop_unsupported_shapes(
    scores: list[ShapeScore], wave_names: set[str], holdout_row_count: int
) -> list[ShapeScore]:
    """Return `scores` without the shapes whose extra flexibility the held-out rows do not support.

    A wave can imitate a peak or a step, so each of `wave_names` must predict better than every other kind of
    shape. A shape with a special case must predict significantly better than that case.
    """
    rmse = {score.name: score.rmse for score in scores}
    max_wave_rmse = min((value for name, value in rmse.items() if name not in wave_names), default=np.inf)
    max_ratio = np.exp(-MIN_LIKELIHOOD_RATIO / (2 * holdout_row_count))
    return [
        score
        for score in scores
        if score.rmse < max_ratio * rmse.get(SHAPES[score.name].special_case, np.inf)
        and (score.name not in wave_names or score.rmse < max_wave_rmse)
    ]


def _has_oscillation(model: FormulaModel, x: Array, theta: Array) -> bool:
    """Return whether the curve at `theta`, (parameters, 1), changes direction repeatedly over the rows `x`."""
    curve = model.predict(np.unique(x)[:, None], theta)[:, 0]
    directions = np.sign(np.diff(curve))
    extrema = curve[[0, *np.flatnonzero(directions[1:] != directions[:-1]) + 1, -1]]
    return bool((np.abs(np.diff(extrema)) > MIN_REVERSAL_SIZE * np.ptp(curve)).sum() > MIN_REVERSAL_COUNT)


def sort_by_validation_nll(ranked: list[ShapeScore]) -> list[ShapeScore]:
    """Return `ranked` by ascending validation NLL.

    A tie goes to the shape listed first, because over a few decades a power of the year mimics exponential
    growth.
    """
    max_tied_nll = min((shape.validation_nll for shape in ranked), default=0) + NLL_TOLERANCE
    return sorted(
        ranked, key=lambda shape: (max(shape.validation_nll, max_tied_nll), list(SHAPES).index(shape.name))
    )
