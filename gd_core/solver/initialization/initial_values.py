"""Scale-aware random initial values, with each parameter's role inferred from the expression tree.

A target magnitude is propagated from the root to the leaves, so the values do not depend on the data's units.
The argument of exp or tanh should be about 1. In a product, the second factor supplies the magnitude that the
first lacks. Terms of a sum have similar magnitudes, but a constant term, such as c in x − c, may instead put
the zero of the sum within the range of the data.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gd_core.arrays import Array
from gd_core.formula.model import FormulaModel
from gd_core.formula.tree import COMPARISONS, Call, Name, Node, evaluate_tree, list_names, split_terms

POSITIVE_PROBABILITY = 0.7  # formulas are usually written so that most parameters are positive
SCALE_FREE_FUNCTIONS = (np.log, np.log2, np.log10)  # their argument can have any magnitude


def sample_initial_values(
    formula: FormulaModel, x: Array, y: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return initial values, (parameters, count), scaled to a few rows `x` and `y`. Linear parameters are 1."""
    sampler = InitialValueSampler(formula, x, count, rng)
    sampler.sample_at_scale(formula.tree, np.abs(y).mean() or 1.0)
    return sampler.theta


@dataclass(eq=False)
class InitialValueSampler:
    """Draws `sample_count` values of each nonlinear parameter of `formula`, at scales that suit the rows `x`."""

    formula: FormulaModel
    x: Array
    sample_count: int
    rng: np.random.Generator
    # By name: each input, (rows,), and each parameter sampled so far, (sample_count, 1).
    values: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Bind each input to its column of `x`, and set each linear parameter to 1."""
        self.linear_names = {self.formula.names[i] for i in self.formula.linear_indices}
        self.values = {name: self.x[:, column] for name, column in self.formula.inputs.items()}
        self.values |= {name: np.ones((self.sample_count, 1)) for name in self.linear_names}

    @property
    def theta(self) -> Array:
        """The sampled values: (parameters, sample_count)."""
        return np.array([self.values[name][:, 0] for name in self.formula.names])

    def sample_at_scale(self, node: Node, scale: Array | float) -> None:
        """Sample the unassigned parameters in `node` so that its magnitude is about `scale`."""
        if not self.has_unassigned_parameter(node):
            return
        match node:
            case Name(name):
                self.values[name] = self.sample_sign() * scale * self.sample_lognormal(0.5)
            case Call(np.add | np.subtract | np.negative):
                self.sample_sum(node, scale)
            case Call(np.multiply | np.divide, (left, right)):
                first, second = sorted((left, right), key=self.get_sort_key)
                self.sample_at_scale(first, 1.0)
                if self.has_unassigned_parameter(second):
                    first_scale = self.estimate_scale(first)
                    is_division = node.function is np.divide
                    self.sample_at_scale(
                        second,
                        scale / first_scale
                        if not is_division
                        else first_scale / scale
                        if first is left
                        else scale * first_scale,
                    )
            case Call(np.power, (base, exponent)):
                self.sample_power(base, exponent, scale)
            case Call(np.sqrt, (argument,)):
                self.sample_at_scale(argument, scale**2)
            case Call(np.absolute, (argument,)):
                self.sample_at_scale(argument, scale)
            case Call(np.arcsin | np.arccos, (argument,)):  # defined on [-1, 1]
                self.sample_at_scale(argument, 0.2)
            # The two operands should cross within the range of the data.
            case Call(function, operands) if function in (np.minimum, np.maximum, *COMPARISONS):
                self.sample_sum(Call(np.subtract, operands), scale)
            case Call(np.where | np.logical_and, arguments):
                for argument in arguments:
                    self.sample_at_scale(argument, scale)
            # In half of the samples, a constant in the exponent supplies the scale.
            case Call(np.exp, (argument,)):
                self.sample_sum(
                    argument, self.sample_unit_scale(), np.log(scale) * (self.sample_uniform() < 0.5)
                )
            case Call(function, (argument,)):
                self.sample_at_scale(
                    argument, 1.0 if function in SCALE_FREE_FUNCTIONS else self.sample_unit_scale()
                )

    def sample_power(self, base: Node, exponent: Node, scale: Array | float) -> None:
        """Sample the unassigned parameters of `base` ** `exponent`, for a magnitude of about `scale`."""
        if not self.has_input(exponent):
            self.sample_at_scale(exponent, 1.0)
            self.sample_at_scale(base, scale ** (1 / evaluate_tree(exponent, self.values)))
            return
        self.sample_at_scale(exponent, self.sample_unit_scale())
        if isinstance(base, Name) and self.has_unassigned_parameter(base):  # as in b^x, which is exp(x log b)
            self.values[base.name] = np.exp(
                self.sample_sign() * self.sample_unit_scale() / self.estimate_scale(exponent)
            )
        self.sample_at_scale(base, 1.0)

    def sample_sum(self, node: Node, scale: Array | float, offset: Array | float = 0.0) -> None:
        """Sample the unassigned parameters of the sum `node`, whose first term has a magnitude of about `scale`.

        `offset` is added to a parameter that is a constant term after a term that depends on the inputs.
        """
        signed_terms = sorted(split_terms(node), key=lambda signed_term: self.get_sort_key(signed_term[1]))
        total: Any = 0.0
        has_scale = False
        for sign, term in signed_terms:
            if (
                isinstance(term, Name)
                and self.has_unassigned_parameter(term)
                and np.shape(total)[-1:] == (len(self.x),)
            ):
                self.values[term.name] = sign * (offset + self.sample_constant_term(total))
            self.sample_at_scale(term, scale)
            if not self.linear_names.intersection(list_names(term)):
                total = total + sign * evaluate_tree(term, self.values)
                if not has_scale:  # the first term sets the scale of the others
                    scale, has_scale = self.estimate_scale(term), True

    def sample_constant_term(self, total: Array) -> Array:
        """Return a constant to add to `total`, for each sample: (sample_count, 1).

        It puts the zero of the sum near a row, or just outside the range of the rows, or has the magnitude of
        `total`.
        """
        total = np.broadcast_to(total, (self.sample_count, len(self.x)))
        low, high = total.min(axis=1, keepdims=True), total.max(axis=1, keepdims=True)
        inside = self.sample_row_value(total) + (high - low) * (self.sample_uniform() - 0.5) / 10
        gap = (high - low) * self.sample_lognormal(0.8) / 5
        outside = np.where(self.sample_uniform() < POSITIVE_PROBABILITY, low - gap, high + gap)
        same_scale = self.sample_sign() * np.abs(self.sample_row_value(total)) * self.sample_lognormal(0.7)
        return np.choose(np.searchsorted([0.45, 0.7], self.sample_uniform()), [-inside, -outside, same_scale])

    def estimate_scale(self, node: Node) -> Array:
        """Return the magnitude of `node` in each sample: at random, its standard deviation or its value at one row."""
        value = np.broadcast_to(evaluate_tree(node, self.values), (self.sample_count, len(self.x)))
        std, row_magnitude = value.std(axis=1, keepdims=True), np.abs(self.sample_row_value(value))
        scale = np.where((self.sample_uniform() < 0.5) & (std > 1e-12 * row_magnitude), std, row_magnitude)
        return np.where(np.isfinite(scale) & (scale > 0), scale, 1.0)

    def get_sort_key(self, node: Node) -> tuple[bool, bool]:
        """Return a key that orders fully assigned nodes first, and then nodes that depend on an input."""
        return self.has_unassigned_parameter(node), not self.has_input(node)

    def has_unassigned_parameter(self, node: Node) -> bool:
        """Return whether the expression `node` has a parameter that has not been sampled yet."""
        return any(name not in self.values for name in list_names(node))

    def has_input(self, node: Node) -> bool:
        """Return whether the expression `node` depends on an input column."""
        return any(name in self.formula.inputs for name in list_names(node))

    def sample_row_value(self, value: Array) -> Array:
        """Return `value`, (sample_count, rows), at one random row for each sample."""
        return np.take_along_axis(value, self.rng.integers(len(self.x), size=(self.sample_count, 1)), axis=1)

    def sample_uniform(self) -> Array:
        """Return uniform random numbers in [0, 1), as (sample_count, 1)."""
        return self.rng.random((self.sample_count, 1))

    def sample_sign(self) -> Array:
        """Return random signs, as (sample_count, 1). Each is 1 with `POSITIVE_PROBABILITY`, and otherwise -1."""
        return np.where(self.sample_uniform() < POSITIVE_PROBABILITY, 1.0, -1.0)

    def sample_lognormal(self, decades: float) -> Array:
        """Return factors with a median of 1, whose base-10 logarithm has the standard deviation `decades`."""
        return 10 ** self.rng.normal(0, decades, (self.sample_count, 1))

    def sample_unit_scale(self) -> Array:
        """Return scales with a median of 2 and a wide spread, so that narrow peaks and sharp steps are tried too."""
        return 2 * self.sample_lognormal(0.6)
