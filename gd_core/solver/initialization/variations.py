"""Start candidates that are derived from good fits: by resampling one part, or by perturbing every parameter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_core.arrays import Array, Indices, Mask
from gd_core.formula.tree import Node, evaluate_tree, list_names, split_terms
from gd_core.solver.initialization.variable_projection import ProjectedObjective

TERM_PROBABILITY = 0.6  # that a whole term is resampled, if there are several
PERTURBATION_SIZE = 0.5  # the typical change of a term by each of its parameters, relative to the term's norm


@dataclass(frozen=True, eq=False)
class VariationSampler:
    """Draws variations of points of `objective`. A point is a column that holds the nonlinear parameters."""

    objective: ProjectedObjective
    rng: np.random.Generator

    @cached_property
    def term_masks(self) -> dict[Node, Mask]:
        """For each additive term that has nonlinear parameters, a mask of those parameters."""
        formula = self.objective.formula
        names = [formula.names[i] for i in self.objective.nonlinear_indices]
        masks = {
            term: np.array([name in list_names(term) for name in names], dtype=bool)
            for _, term in split_terms(formula.tree)
        }
        return {term: mask for term, mask in masks.items() if mask.any()}

    def resample_parts(self, best: Array, sampled: Array) -> tuple[Array, Indices]:
        """Return points from `best`, each with a part replaced by its values in `sampled`, and each one's part.

        The part is the index of a term in `term_masks`, or -1 for one or two random parameters.
        """
        (parameter_count, count), masks = sampled.shape, np.array(list(self.term_masks.values()))
        terms = self.rng.integers(len(masks), size=count)
        parameters = self.rng.integers(parameter_count, size=(2, count))
        is_chosen = (np.arange(parameter_count)[:, None, None] == parameters).any(axis=1)
        is_term = self.rng.random(count) < (TERM_PROBABILITY if len(masks) > 1 else 0)
        parents = np.minimum(self.rng.geometric(0.5, count), best.shape[1]) - 1  # favours the lowest losses
        points = np.where(np.where(is_term, masks[terms].T, is_chosen), sampled, best[:, parents])
        return points, np.where(is_term, terms, -1)

    def perturb_point(self, point: Array, count: int) -> Array:
        """Return `count` copies of `point`, in which each parameter has moved enough to change its term markedly.

        This separates two terms that coincide with huge amplitudes of opposite sign. That is a common local
        minimum, which resampling either term alone does not leave.
        """
        formula, x = self.objective.formula, self.objective.x
        theta = self.objective.solve_linear(point).theta
        values = formula.bind_values(x, theta)
        term_norms = [
            mask * np.linalg.norm(evaluate_tree(term, values)) for term, mask in self.term_masks.items()
        ]
        jacobian = formula.derivative(x, theta, self.objective.nonlinear_indices)[1][0]
        scales = np.max(term_norms, axis=0) / np.linalg.norm(jacobian, axis=1)
        scales = np.where(np.isfinite(scales), PERTURBATION_SIZE * scales, 0)
        return point + scales[:, None] * self.rng.normal(size=(len(point), count))
