"""The search for the best minimum of a model of which only the predictions and their Jacobian are known."""

import numpy as np

from gd_core.arrays import Array
from gd_core.bounds import Bounds
from gd_core.dataset import Dataset
from gd_core.losses import HalfSquared, Loss
from gd_core.models import Model
from gd_core.numerics.chunked_objective import ChunkedObjective
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_rows
from gd_core.problem.options import Options
from gd_core.solver.initialization.best_minimum import BestMinimum, fit_loss_scale, refine_to_lowest_loss
from gd_core.solver.initialization.multistart import CANDIDATE_COUNT, SHORT_DESCENT_COUNT
from gd_core.solver.nonsmooth_losses import smooth_for_search
from gd_core.validation import InputError


def search_generic_model(
    model: Model,
    dataset: Dataset,
    from_standardized: Array,
    loss: Loss,
    options: Options,
    penalty: Array | None,
    bounds: Bounds,
) -> BestMinimum:
    """Return the lowest minimum that descents reach from the best of many random points within `bounds`.

    `dataset.x` ends in a column of ones. `from_standardized` maps w… and b for standardized inputs to `dataset.x`.
    Raises `InputError` if the model is not finite at any of the points.
    """
    rng, rows = np.random.default_rng(options.seed), sample_rows(len(dataset.y), SAMPLE_SIZE, options.seed)
    sample, coefficient_count = dataset.select_rows(rows), len(from_standardized)
    shape = coefficient_count + len(model.extra_parameter_names), CANDIDATE_COUNT
    # A parameter may be dimensionless, or have the units of y.
    points = rng.normal(size=shape) * rng.choice([0.2, 2, np.abs(sample.y).mean()], shape)
    points[:coefficient_count, ::2] = from_standardized @ points[: from_standardized.shape[1], ::2]
    points = _project_at_mean(points, bounds, sample.x.mean(axis=0))

    def build_objective(loss: Loss) -> ChunkedObjective:
        """Return the objective of the model on the sampled rows under `loss`."""
        return ChunkedObjective.from_dataset(model, loss, sample, penalty, np.eye(len(points)), bounds)

    with np.errstate(all="ignore"):
        objective = build_objective(loss if loss.target_kind == "binary" else HalfSquared())
        values = objective.value(points)
        lowest = np.argsort(values)[: min(SHORT_DESCENT_COUNT, np.isfinite(values).sum())]
        if not lowest.size:
            raise InputError(
                f"The model {model.label} has no finite value at {CANDIDATE_COUNT} random starts."
            )
        theta = refine_to_lowest_loss(objective, points[:, lowest])
        loss = fit_loss_scale(loss, model, theta, sample, options)
        theta = refine_to_lowest_loss(build_objective(smooth_for_search(loss, sample)), theta)
    return BestMinimum(theta, loss, np.empty(0, np.intp), rows)


def _project_at_mean(points: Array, bounds: Bounds, mean_x: Array) -> Array:
    """Return `points` within `bounds`, with the unclipped coefficients adjusted to keep w·x + b at `mean_x`.

    Where x is far from 0, clipping w or b alone would saturate the model on every row.
    """
    projected, count = bounds.project(points).copy(), len(mean_x)
    changes = (projected - points)[:count]
    directions = mean_x[:, None] * (changes == 0)
    gains = mean_x @ directions
    projected[:count] -= directions * (mean_x @ changes) / np.where(gains > 0, gains, np.inf)
    return bounds.project(projected)
