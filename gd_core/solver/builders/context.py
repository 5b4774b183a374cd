"""The inputs that every builder receives, and the steps that they share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.losses import Loss
from gd_core.numerics import robust_statistics
from gd_core.numerics.binning import BinnedRows, bin_rows
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.sampling import (
    sample_residual_rows,
    sample_weighted_rows,
)
from gd_core.problem.constraints import Constraints
from gd_core.problem.design import Design
from gd_core.problem.options import Options
from gd_core.problem.parameter_space import FeatureScaler
from gd_core.solver.defaults import MAX_CHEAP_ROW_COUNT


class BuildContext(NamedTuple):
    """What a builder needs beside the model."""

    dataset: Dataset
    design: Design
    loss: Loss
    parameter_names: tuple[str, ...]
    constraints: Constraints
    options: Options
    progress: Progress | None

    def transform_dataset(self, scaler: FeatureScaler) -> Dataset:
        """Return the dataset with the design matrix of `scaler` as its x."""
        return replace(self.dataset, x=scaler.build_design_matrix(self.dataset.x))

    def build_penalty(self, to_user_matrix: Array, penalized_count: int) -> Array | None:
        """Return the L2 penalty matrix for the first `penalized_count` parameters in data units, or None."""
        penalty = self.options.penalty
        return np.sqrt(penalty) * to_user_matrix[:penalized_count] if penalty else None

    def bin_rows(self, dataset: Dataset) -> BinnedRows | None:
        """Return `dataset` in bins if it is large, has one numeric input and is fitted by least squares."""
        is_large = len(dataset.y) > MAX_CHEAP_ROW_COUNT
        has_one_input = dataset.x.shape[1] == 1 and not dataset.categories
        return (
            bin_rows(dataset)
            if is_large and has_one_input and infer_loss_traits(self.loss).is_squared
            else None
        )

    def scale_linear_loss(self) -> tuple[Loss, float, float]:
        """Return the loss with its scale c set from a robust linear fit, and the median and scale of y.

        For a binary target they are 0 and 1, on the scale of logits.
        """
        dataset, loss = self.dataset, self.loss
        if loss.target_kind == "binary":
            return loss, 0.0, 1.0  # logits
        y = dataset.y[sample_weighted_rows(dataset)]
        c = target_scale = robust_statistics.estimate_scale(y)
        if loss.default_scale:
            rows, factors = sample_residual_rows(dataset)
            c = (
                self.options.loss_scale
                or loss.default_scale
                * robust_statistics.estimate_linear_residual_scale(
                    factors * self.design.standard_scaler.build_design_matrix(dataset.x[rows]),
                    factors[:, 0] * dataset.y[rows],
                )
            )
        return replace(loss, c=c), float(np.median(y)), target_scale
