"""Standardization: a linear change of coordinates that alters the descent path but not the optimum.

The solver works on theta. Users see `to_user(theta)`, the parameters in the units of their data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.bounds import UNBOUNDED, Bounds
from gd_core.models import Model
from gd_core.numerics.moments import Moments
from gd_core.problem.features import FeatureSet


@dataclass(frozen=True, eq=False)
class FeatureScaler:
    """Builds the design matrix of w·x + b: (feature − centre) / scale for the kept features, then ones."""

    features: FeatureSet
    is_kept: Mask
    centre: Array
    scale: Array

    @classmethod
    def from_moments(
        cls, features: FeatureSet, moments: Moments, is_kept: Mask, standardize: bool
    ) -> FeatureScaler:
        """Return a scaler for the features in `is_kept`, which is the identity unless `standardize`."""
        if not standardize:
            return cls(features, is_kept, np.zeros(is_kept.sum()), np.ones(is_kept.sum()))
        return cls(
            features,
            is_kept,
            moments.mean[:-1][is_kept],
            np.where(moments.is_constant, 1, moments.deviation)[:-1][is_kept],
        )

    def build_design_matrix(self, x: Array) -> Array:
        """Return the design matrix for the raw inputs `x`: (rows, kept features + 1)."""
        values, design = self.features.compute_values(x).T, np.empty((len(self.scale) + 1, len(x)))
        design[-1] = 1
        kept_values, feature_rows = values if self.is_kept.all() else values[self.is_kept], design[:-1]
        np.subtract(kept_values, self.centre[:, None], out=feature_rows)
        feature_rows /= self.scale[:, None]
        return design.T

    def compute_affine_matrices(self) -> tuple[Array, Array]:
        """Return the matrices from (w…, b) on the scaled, kept features to (w…, b) on all features, and back."""
        forward, inverse = np.diag(np.append(1 / self.scale, 1)), np.diag(np.append(self.scale, 1))
        forward[-1, :-1], inverse[-1, :-1] = -self.centre / self.scale, self.centre
        if self.is_kept.all():
            return forward, inverse
        embedding = np.eye(len(self.is_kept) + 1)[:, np.append(self.is_kept, True)]
        return embedding @ forward, inverse @ embedding.T

    def compute_user_matrices(
        self, predictor_count: int = 1, extra_scales: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the matrices from theta to the user's parameters, and back.

        Theta holds (w…, b) for each of `predictor_count` linear predictors, then one parameter for each of
        `extra_scales`.
        """
        forward, inverse = self.compute_affine_matrices()
        if self.features.degree > 1:
            expand, collect = self.features.compute_monomial_matrices()
            forward, inverse = expand @ forward, inverse @ collect
        if extra_scales is None:
            return forward, inverse
        return (
            _build_block_diagonal(forward, predictor_count, extra_scales),
            _build_block_diagonal(inverse, predictor_count, 1 / extra_scales),
        )


def _build_block_diagonal(block: Array, copies: int, diagonal: Array) -> Array:
    """Return the block-diagonal matrix of `copies` times `block`, followed by the entries of `diagonal`."""
    repeated = np.kron(np.eye(copies), block)
    matrix = np.zeros(np.add(repeated.shape, len(diagonal)))
    matrix[: len(repeated), : repeated.shape[1]], matrix[len(repeated) :, repeated.shape[1] :] = (
        repeated,
        np.diag(diagonal),
    )
    return matrix


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The user's parameters, their constraints, and the affine map to them from solver coordinates.

    A fixed parameter has no solver coordinate. A bounded one is a positive multiple of a single coordinate.
    """

    names: tuple[str, ...]  # of the user's parameters
    to_user_matrix: Array  # (user's parameters, solver parameters): the linear part of `to_user`
    from_user_matrix: Array
    standardized: bool
    feature_scaler: FeatureScaler | None = None  # None for a formula, which takes x unscaled
    # Number of leading parameters that are the w of w·x + b. It is 0 for a formula or a network.
    coefficient_count: int = 0
    fixed: Mapping[str, float] = field(default_factory=dict)
    user_bounds: Bounds = UNBOUNDED

    @classmethod
    def from_scales(cls, names: tuple[str, ...], scales: Array, standardized: bool) -> ParameterSpace:
        """Return the diagonal map in which the user's parameters are `scales` × theta."""
        return cls(names, np.diag(scales), np.diag(1 / scales), standardized)

    @cached_property
    def _is_identity(self) -> bool:
        """Whether the solver's coordinates equal the user's parameters, so that no conversion is needed."""
        return not self.standardized and len(self.to_user_matrix) == len(self.from_user_matrix)

    @property
    def standardizes_inputs(self) -> bool:
        """Whether standardization centres or scales x. For a formula or a custom model it scales the parameters."""
        scaler = self.feature_scaler
        return scaler is not None and bool(scaler.centre.any() or (scaler.scale != 1).any())

    @property
    def is_constrained(self) -> bool:
        """Whether any parameter is fixed or bounded."""
        return bool(self.fixed or self.user_bounds)

    @cached_property
    def is_kept(self) -> Mask:
        """Which of the user's parameters the solver updates. The others are fixed, or redundant and 0."""
        is_free = np.array([name not in self.fixed for name in self.names])
        if not (self.coefficient_count and self.feature_scaler):
            return is_free & self.from_user_matrix.any(axis=0)
        is_free[: self.coefficient_count] &= self.feature_scaler.is_kept
        return is_free

    @cached_property
    def offset(self) -> Array:
        """The constant part of `to_user`, (user's parameters, 1): each fixed value, and 0 elsewhere."""
        return np.array([[self.fixed.get(name, 0.0)] for name in self.names])

    @property
    def lower(self) -> Array:
        """The lower bound of each of the user's parameters, or -inf."""
        return np.broadcast_to(self.user_bounds.lower[:, 0], len(self.names))

    @property
    def upper(self) -> Array:
        """The upper bound of each of the user's parameters, or inf."""
        return np.broadcast_to(self.user_bounds.upper[:, 0], len(self.names))

    @cached_property
    def solver_bounds(self) -> Bounds:
        """The bounds in solver coordinates."""
        if not self.user_bounds:
            return UNBOUNDED
        kept = self.user_bounds.select_parameters(self.is_kept)
        scales = np.where(kept.is_bounded, self.to_user_matrix[self.is_kept].diagonal(), 1)[:, None]
        return Bounds(kept.lower / scales, kept.upper / scales)

    def find_active_bounds(self, theta: Array) -> dict[str, float]:
        """Return the value of each parameter that is at one of its bounds at `theta`, (parameters, 1), by name."""
        values = self.to_user(theta)[:, 0]
        is_at_bound = self.is_kept & ((values <= self.lower) | (values >= self.upper))
        return {self.names[index]: float(values[index]) for index in np.flatnonzero(is_at_bound)}

    def transform_inputs(self, x: Array) -> Array:
        """Return the raw inputs `x` in the form that the model takes."""
        return self.feature_scaler.build_design_matrix(x) if self.feature_scaler else x

    def to_user(self, theta: Array) -> Array:
        """Convert the points `theta` from solver coordinates to data units. For directions, use the matrix."""
        if self._is_identity:
            return theta
        values = self.to_user_matrix @ theta
        if self.user_bounds:  # a parameter at a bound has exactly that value
            user, solver = self.user_bounds.select_parameters(self.is_kept), self.solver_bounds
            values[self.is_kept] = np.select(
                [theta == solver.lower, theta == solver.upper], [user.lower, user.upper], values[self.is_kept]
            )
        return np.where(self.is_kept[:, None], values, self.offset) if self.fixed else values

    def convert_from(self, other: ParameterSpace, theta: Array) -> Array:
        """Convert `theta` from the coordinates of `other` to these. If they are equal, no precision is lost."""
        is_same = self.fixed == other.fixed and np.array_equal(self.to_user_matrix, other.to_user_matrix)
        return theta if is_same else self.from_user(other.to_user(theta))

    def from_user(self, parameters: Array) -> Array:
        """Convert `parameters` from data units to solver coordinates."""
        if self._is_identity:
            return parameters
        return self.from_user_matrix @ (parameters - self.offset if self.fixed else parameters)


@dataclass(frozen=True, eq=False)
class RescaledModel(Model):
    """A wrapper that evaluates `model` at `unit * theta`."""

    model: Model
    unit: Array  # (parameters, 1)

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the wrapped model's predictions at the parameters `unit * theta`."""
        return self.model.predict(x, self.unit * theta)

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the wrapped model's predictions at `unit * theta`, and their Jacobian for `theta`."""
        prediction, jacobian = self.model.derivative(x, self.unit * theta)
        return prediction, jacobian * self.unit

    def second_derivative(self, x: Array, theta: Array, slope: Array) -> Array:
        """Return the wrapped model's Hessian term at `unit * theta`, with respect to `theta`."""
        return self.unit * self.model.second_derivative(x, self.unit * theta, slope) * self.unit.T


@dataclass(frozen=True, eq=False)
class ReparameterizedModel(Model):
    """A wrapper that evaluates `model` at `matrix @ theta + offset`."""

    model: Model
    matrix: Array  # (parameters of `model`, parameters)
    offset: Array  # (parameters of `model`, 1)

    def predict(self, x: Array, theta: Array) -> Array:
        """Return the wrapped model's predictions at the parameters `matrix @ theta + offset`."""
        return self.model.predict(x, self.matrix @ theta + self.offset)

    def derivative(self, x: Array, theta: Array) -> tuple[Array, Array]:
        """Return the wrapped model's predictions at `matrix @ theta + offset`, and their Jacobian for `theta`."""
        prediction, jacobian = self.model.derivative(x, self.matrix @ theta + self.offset)
        return prediction, self.matrix.T @ jacobian

    def second_derivative(self, x: Array, theta: Array, loss_derivative: Array) -> Array:
        """Return the wrapped model's Hessian term at `matrix @ theta + offset`, with respect to `theta`."""
        hessian = self.model.second_derivative(x, self.matrix @ theta + self.offset, loss_derivative)
        return self.matrix.T @ hessian @ self.matrix
