"""The optimization problem: a dataset, a model and a loss, scaled and ready for the solver."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from gd_core.arrays import Array, Indices, Rows
from gd_core.curvature import SecondOrderObjective
from gd_core.dataset import Dataset
from gd_core.diagnostics import Diagnostic
from gd_core.models import Model
from gd_core.numerics import whitening
from gd_core.numerics.binning import BinnedRows
from gd_core.numerics.fused_objective import FusedObjective
from gd_core.numerics.loss_traits import infer_loss_traits
from gd_core.numerics.moments import Moments
from gd_core.numerics.row_chunks import map_row_chunks
from gd_core.numerics.sampling import SAMPLE_SIZE, add_rows, sample_rows
from gd_core.problem.geometry import Geometry
from gd_core.problem.parameter_space import ParameterSpace
from gd_core.problem.reference_scales import ReferenceScales
from gd_core.problem.rounding import MAGNITUDE_ROW_COUNT, RoundingModel
from gd_core.problem.separation import is_linearly_separable
from gd_core.tolerances import CONVERGENCE_TOLERANCE


@dataclass(frozen=True, eq=False)
class Problem:
    """An objective in solver coordinates, with its dataset, parameter scaling and reference scales."""

    dataset: Dataset
    model: Model  # as selected by the user, without rescaling
    space: ParameterSpace = field(repr=False)
    full_objective: SecondOrderObjective = field(repr=False)
    target_scale: float  # robust standard deviation of y, or of its logarithm if that is fitted
    # Lower and upper bound of each parameter's random starts: (parameters, 2).
    start_box: Array = field(repr=False)
    is_linear: bool  # whether predictions are linear in the parameters
    rank: int  # how many combinations of the parameters change the predictions
    # Best point that the initial search found: (parameters, 1).
    search_minimum: Array | None = field(default=None, repr=False)
    # Rows that every sample must include to be representative.
    required_row_indices: Indices | None = field(default=None, repr=False)
    # Moments of a linear model's scaled features and y.
    moments: Moments | None = field(default=None, repr=False)
    # The rows in bins, with y on the fitted scale, if that gives nearly the same objective.
    bins: BinnedRows | None = field(default=None, repr=False)
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and automatic choices from building the problem
    # Scaled gradient norm that suffices when full precision is not needed, or 0.
    coarse_tolerance: float = 0.0
    # Whether rounding error makes `rank` lower than it is in exact arithmetic.
    has_rank_loss: bool = False

    has_data: ClassVar[bool] = True

    @property
    def notes(self) -> tuple[str, ...]:
        """The messages of the warnings in `diagnostics`."""
        return tuple(item.message for item in self.diagnostics if item.severity == "warning")

    @property
    def x(self) -> Array:
        """The inputs in data units: (rows, columns)."""
        return self.dataset.x

    @property
    def y(self) -> Array:
        """The target of each row: (rows,)."""
        return self.dataset.y

    @property
    def parameter_count(self) -> int:
        """The number of parameters that the solver updates."""
        return len(self.start_box)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the parameters that the solver updates."""
        return [name for name, is_kept in zip(self.space.names, self.space.is_kept, strict=True) if is_kept]

    @property
    def has_linear_predictor(self) -> bool:
        """Whether the predictions are `full_objective.x @ theta`, for theta = (w…, b)."""
        return self.full_objective.model.is_linear_predictor

    @property
    def relative_row_cost(self) -> int:
        """The cost of one row, relative to w·x + b. Other models compute a derivative per parameter."""
        return 1 if self.has_linear_predictor else self.parameter_count

    @property
    def is_warm_start(self) -> bool:
        """Whether this is a sample whose runs only approach a minimum, and are then continued on all the rows."""
        return self.coarse_tolerance > CONVERGENCE_TOLERANCE

    @property
    def is_binary(self) -> bool:
        """Whether the model predicts the probability of a binary target."""
        return self.full_objective.loss.target_kind == "binary"

    @cached_property
    def is_separable(self) -> bool:
        """Whether a hyperplane separates the two classes, so that the unpenalized log loss has no minimum.

        A full-rank sample that is not separable proves that the whole dataset is not.
        """
        if not (self.is_binary and self.is_linear) or self.full_objective.penalty is not None:
            return False
        sample = self.sample_objective()
        with np.errstate(all="ignore"):
            if len(sample.y) < len(self.y) and not is_linearly_separable(sample):
                sample_axes = whitening.compute_whitening_matrix(
                    whitening.compute_jacobian_root(sample, np.zeros((self.parameter_count, 1)))
                )
                if whitening.compute_rank(sample_axes)[0] == self.rank:
                    return False
            return is_linearly_separable(self.full_objective)

    @cached_property
    def has_squared_loss(self) -> bool:
        """Whether the loss is a multiple of the squared error."""
        return infer_loss_traits(self.full_objective.loss).is_squared

    @cached_property
    def has_nonsmooth_loss(self) -> bool:
        """Whether the loss is not differentiable at zero error."""
        return infer_loss_traits(self.full_objective.loss).is_nonsmooth

    @cached_property
    def is_convex(self) -> bool:
        """Whether the model is linear in its parameters and the loss is convex."""
        return self.is_linear and infer_loss_traits(self.full_objective.loss).is_convex

    @property
    def is_nonconvex_linear(self) -> bool:
        """Whether the model is linear in its parameters and the loss is not convex, as the Cauchy loss is not."""
        return self.is_linear and not self.is_convex

    @property
    def is_quadratic(self) -> bool:
        """Whether the model is w·x + b under squared error, so that the data's moments determine the loss."""
        return self.moments is not None and self.has_squared_loss

    @cached_property
    def objective(self) -> SecondOrderObjective:
        """The objective on all the rows. If quadratic, it uses moments, so its cost is independent of rows."""
        return self.compress_objective() if self.is_quadratic else self.full_objective

    def compress_objective(self) -> SecondOrderObjective:
        """Return the objective on a few unweighted rows with the data's moments, or on all if it has no moments."""
        if not self.moments:
            return self.full_objective
        x, y = self.moments.build_equivalent_rows()
        return replace(self.full_objective, x=x, y=y, row_weights=None)

    def sample_objective(self, row_count: int = SAMPLE_SIZE) -> SecondOrderObjective:
        """Return the objective on a sample of about `row_count` rows."""
        return self.full_objective.select_rows(self.sample_row_indices(row_count))

    def sample_problem(self, row_count: int) -> Problem:
        """Return this problem on a random sample of about `row_count` rows plus 20 per parameter.

        A quadratic or small problem is returned unchanged.
        """
        row_count += 20 * self.parameter_count
        if self.is_quadratic or len(self.y) <= row_count:
            return self
        rows = self.sample_row_indices(row_count)
        required_indices = (
            None
            if self.required_row_indices is None
            else np.searchsorted(np.arange(len(self.y))[rows], self.required_row_indices)
        )
        return replace(
            self,
            dataset=self.dataset.select_rows(rows),
            full_objective=self.full_objective.select_rows(rows),
            required_row_indices=required_indices,
            bins=None,
        )

    def with_fused_objective(self) -> Problem:
        """Return this problem with a `FusedObjective`, which takes one pass over the rows for each step."""
        return replace(self, full_objective=FusedObjective.from_objective(self.full_objective))

    def summarize_rows(self, row_count: int) -> Problem:
        """Return a cheap approximation of this problem: on its rows averaged in bins of x, if it has them.

        Otherwise it is on a sample of about `row_count` rows.
        """
        if not self.bins:
            return self.sample_problem(row_count)
        binned, objective = self.bins.dataset, self.full_objective
        assert binned.row_weights is not None
        objective = replace(
            objective,
            x=self.space.transform_inputs(binned.x),
            y=binned.y[:, None],
            row_weights=binned.row_weights[:, None],
            constant=float(objective.loss.value(np.sqrt([self.bins.residual_variance]), np.zeros(1))[0]),
        )
        return replace(self, dataset=binned, full_objective=objective, bins=None, required_row_indices=None)

    def sample_row_indices(self, row_count: int) -> Rows:
        """Return a sample of about `row_count` rows that includes `required_row_indices`."""
        rows = sample_rows(len(self.y), row_count)
        return rows if self.required_row_indices is None else add_rows(rows, self.required_row_indices)

    def predict(self, x: Array, theta: Array) -> Array:
        """Return predictions, (rows, runs), for `x`, (rows, columns), both in data units.

        `theta` is in solver coordinates. Predictions are NaN outside a formula's domain.
        """
        model, space = self.full_objective.model, self.space
        return self.apply_inverse_link(
            map_row_chunks(lambda rows: model.predict(space.transform_inputs(rows), theta), x, len(theta))
        )

    def apply_inverse_link(self, fitted: Array) -> Array:
        """Convert the model output `fitted` to the units of y: logits to probabilities, logarithms to values."""
        return self.model.invert_target_transform(self.full_objective.loss.apply_inverse_link(fitted))

    @cached_property
    def scales(self) -> ReferenceScales:
        """The reference magnitudes that make the tolerances independent of the data's units."""
        if self.moments:
            mean, deviation = self.moments.mean[-1], self.moments.deviation[-1]
        else:
            y, weights = self.full_objective.y, self.full_objective.row_weights
            mean = np.average(y, weights=weights)
            deviation = np.sqrt(np.average((y - mean) ** 2, weights=weights))
        return ReferenceScales.from_loss(self.full_objective.loss, self.target_scale, mean, deviation)

    @cached_property
    def rounding(self) -> RoundingModel:
        """The rounding error from terms that cancel. It is 0 for standardized w·x + b, and for a nonlinear model."""
        if not self.is_linear or (self.space.standardized and self.has_linear_predictor):
            return RoundingModel(np.zeros(self.parameter_count), 0.0)
        objective = self.full_objective  # it has fewer rows than the dataset if some are merged
        sample = objective.select_rows(sample_rows(len(objective.y), MAGNITUDE_ROW_COUNT))
        return RoundingModel.from_objective(sample, self.scales.error)

    @property
    def geometry(self) -> Geometry:
        """The distances and curvatures of this problem."""
        return Geometry(self)

    @cached_property
    def curvature_range(self) -> tuple[float, float]:
        """The smallest and largest Hessian eigenvalue: exact if quadratic, and otherwise estimates."""
        return self.geometry.compute_curvature_range()

    @property
    def condition(self) -> float:
        """The condition number: the largest curvature of the loss over the smallest.

        It is 1 if the contours are circular. The larger it is, the more steps gradient descent needs.
        """
        return self.curvature_range[1] / self.curvature_range[0]
