"""The features of a linear predictor: inputs, their powers and products, and category indicators."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.numerics.sampling import SAMPLE_SIZE, sample_rows
from gd_core.validation import InputError

MAX_FEATURES = 1000
MAX_BASIS_CONDITION = 1e6  # at this condition number, powers lose 6 of their 16 digits


@dataclass(frozen=True)
class Feature:
    """One feature: a product of input columns, or the indicator of one category."""

    columns: tuple[int, ...]  # multiplied together, so (0, 0, 1) is x1² × x2
    # If set, the feature is 1 where its column holds this category, and otherwise 0.
    category: int | None = None


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of a dataset. Each input uses polynomials q₁, q₂, q₃… in place of x, x², x³…

    Those are better conditioned than the monomials.
    """

    features: tuple[Feature, ...]
    recurrences: Array  # (columns, degree + 1, degree + 1); see `compute_recurrence`

    @classmethod
    def from_dataset(cls, dataset: Dataset, degree: int, standardize: bool) -> FeatureSet:
        """Return the features of `dataset` up to `degree`, with an indicator for each category but the first.

        Raises `InputError` if the expansion exceeds `MAX_FEATURES`.
        """
        columns = range(dataset.x.shape[1])
        numeric = [column for column in columns if column not in dataset.categories]
        feature_count = (
            comb(len(numeric) + degree, degree)
            - 1
            + sum(len(categories) - 1 for categories in dataset.categories.values())
        )
        if feature_count > max(MAX_FEATURES, len(columns)):
            raise InputError(
                f"The inputs expand to {feature_count:,} terms at degree {degree}, and the limit is {MAX_FEATURES:,}. "
                "Use a lower degree or fewer inputs."
            )
        features = []
        for column in columns:
            categories = dataset.categories.get(column, ())
            features += (
                [Feature((column,), i) for i in range(1, len(categories))]
                if len(categories) > 1
                else [Feature((column,))]
            )
        for power in range(2, degree + 1):
            features += map(Feature, combinations_with_replacement(numeric, power))
        recurrences = np.tile(np.eye(degree + 1, k=-1), (len(columns), 1, 1))  # monomials
        for column in numeric if standardize and degree > 1 else ():
            recurrences[column] = compute_recurrence(dataset.x[:, column], degree)
        return cls(tuple(features), recurrences)

    @property
    def degree(self) -> int:
        """The highest power of the inputs."""
        return int(self.recurrences.shape[1]) - 1

    @cached_property
    def is_identity(self) -> bool:
        """Whether the features are exactly the input columns."""
        return self.features == tuple(Feature((column,)) for column in range(len(self.recurrences)))

    def compute_values(self, x: Array) -> Array:
        """Return the features of the inputs `x`: (rows, features)."""
        if self.is_identity:
            return x
        values = np.empty((len(self.features), len(x)))
        with np.errstate(all="ignore"):
            q = [
                evaluate_recurrence(coefficients, np.ones(len(x)), column.__mul__)
                for coefficients, column in zip(self.recurrences, x.T, strict=True)
            ]
            for value, feature in zip(values, self.features, strict=True):
                if feature.category is not None:
                    value[:] = x[:, feature.columns[0]] == feature.category
                else:
                    value[:] = reduce(
                        np.multiply, (q[column][power] for column, power in Counter(feature.columns).items())
                    )
        return values.T

    def format_names(self, dataset: Dataset) -> list[str]:
        """Return a name for each feature, such as age, age^2, age*bmi or sex = male."""
        input_names = dataset.names or (
            ["x"] if len(self.recurrences) == 1 else [f"x{i + 1}" for i in range(len(self.recurrences))]
        )

        def format_name(feature: Feature) -> str:
            """Return the name of `feature`: "column = category", or a product of powers of the inputs."""
            if feature.category is not None:
                return f"{input_names[feature.columns[0]]} = {dataset.categories[feature.columns[0]][feature.category]}"
            powers = {input_names[column]: feature.columns.count(column) for column in feature.columns}
            return "*".join(
                input_name if power == 1 else f"{input_name}^{power}" for input_name, power in powers.items()
            )

        return list(map(format_name, self.features))

    def compute_monomial_matrices(self) -> tuple[Array, Array]:
        """Return the matrices from (w…, b) on these features to (w…, b) on monomials of raw x, and back."""
        features, size = [*self.features, Feature(())], self.degree + 1
        forward, inverse = np.eye(len(features)), np.eye(len(features))
        products = [i for i, feature in enumerate(features) if feature.category is None]
        block, one = np.ix_(products, products), np.eye(size)[0]
        forward[block] = inverse[block] = 1
        for column, coefficients in enumerate(self.recurrences):
            powers = [features[i].columns.count(column) for i in products]
            q_in_powers = evaluate_recurrence(coefficients, one, np.eye(size, k=-1).dot).T
            powers_in_q = evaluate_recurrence(np.eye(size, k=-1), one, coefficients.dot).T
            forward[block] *= q_in_powers[np.ix_(powers, powers)]
            inverse[block] *= powers_in_q[np.ix_(powers, powers)]
        return forward, inverse


def compute_recurrence(x: Array, degree: int) -> Array:
    """Return H, (degree + 1, degree + 1), that defines polynomials q by x·qₖ = Σⱼ H[j, k]·qⱼ.

    The q are the powers of standardized `x`. If even those are ill-conditioned, each is orthogonalized
    against those before it (Arnoldi's method).
    """
    centre, scale = x.mean(), x.std() if np.ptp(x) else 1.0
    coefficients = centre * np.eye(degree + 1) + scale * np.eye(degree + 1, k=-1)
    x = np.append(x[sample_rows(len(x), SAMPLE_SIZE)], [x.min(), x.max()])
    # At most this many polynomials are linearly independent on these rows.
    basis_size = min(len(np.unique(x)), degree + 1)
    q = evaluate_recurrence(coefficients, np.ones(len(x)), x.__mul__)[:basis_size]
    if basis_size < 2 or np.linalg.cond(q / np.linalg.norm(q, axis=1, keepdims=True)) < MAX_BASIS_CONDITION:
        return coefficients
    for k in range(basis_size - 1):
        residual = (x - centre) * q[k]
        for _ in range(2):  # the second pass removes the rounding error of the first
            projections = q[: k + 1] @ residual / len(x)
            coefficients[: k + 1, k] += projections
            residual = residual - projections @ q[: k + 1]
        coefficients[k + 1, k] = np.sqrt(np.mean(residual**2))
        q[k + 1] = residual / coefficients[k + 1, k]
    return coefficients


def evaluate_recurrence(coefficients: Array, one: Array, multiply_by_x: Callable[[Array], Array]) -> Array:
    """Return the polynomials q₀ = 1, q₁, q₂… of the recurrence `coefficients`, one per row.

    `one` and `multiply_by_x` set the representation: values at points, or coefficients in a basis.
    """
    q = np.tile(one, (len(coefficients), 1))
    for k in range(len(coefficients) - 1):
        q[k + 1] = (multiply_by_x(q[k]) - coefficients[: k + 1, k] @ q[: k + 1]) / coefficients[k + 1, k]
    return q
