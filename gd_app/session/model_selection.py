"""Held-out scores of a session's model and of alternative models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import gd_core
from gd_core import Fit, overfitting, shapes
from gd_core.lowlevel import Progress
lazy from gd_app.session.results import SessionResults

# For each validation curve: the x-axis label, the function that computes it, and the axis scale.
VALIDATION_CURVES = {
    "step": ("Step", overfitting.by_step, "steps"),
    "degree": ("Degree", overfitting.by_degree, "linear"),
    "penalty": ("Penalty", overfitting.by_penalty, "log"),
}


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """Lazily computed comparisons of models for `results`, stored in its cache."""

    results: SessionResults

    @cached_property
    def held_out_score(self) -> overfitting.HoldoutScore | None:
        """The fit's score on held-out rows, or None if it is unavailable."""
        return self.results.cache.get_or_compute_shared(
            "held_out",
            "Testing on held-out rows",
            (overfitting.compute_holdout_score, self.results.fit),
            lambda p: overfitting.compute_holdout_score(self.results.fit, p),
        )

    @cached_property
    def ranked_shapes(self) -> list[shapes.ShapeScore]:
        """The built-in curve shapes, ranked by their fit to the first input column."""
        data, seed = self.results.data.dataset, self.results.options.seed
        return self.results.cache.get_or_compute_shared(
            "shapes",
            "Trying each shape",
            (shapes.rank_shapes, data, seed),
            lambda p: shapes.rank_shapes(
                data.x[:, 0], data.y, seed, progress=p, sigma=data.sigma, sample_weight=data.sample_weight
            ),
        )

    @cached_property
    def better_shape(self) -> str | None:
        """The name of a shape that converges with no warnings, or None.

        Only the two shapes with the best held-out likelihood are tried.
        """

        def find_shape(progress: Progress | None) -> str | None:
            """Fit the two best-ranked shapes, and return the name of the first that converges with no warning."""
            data = self.results.data.dataset
            for shape in shapes.sort_by_validation_nll(self.ranked_shapes)[:2]:
                trial = gd_core.fit(
                    data.x,
                    data.y,
                    sigma=data.sigma,
                    sample_weight=data.sample_weight,
                    formula=shape.formula,
                    starts=2,
                    progress=progress,
                )
                if trial.status == "converged" and not trial.cautions:
                    return shape.name
            return None

        return self.results.cache.get_or_compute(
            "better_shape", "Trying each shape", self.results.data.dataset, find_shape
        )

    def compute_validation_curve(
        self, compute_curve: Callable[[Fit, Progress | None], overfitting.ValidationCurve]
    ) -> overfitting.ValidationCurve:
        """Return the cached result of `compute_curve` for the current fit."""
        fit = self.results.fit
        return self.results.cache.get_or_compute_shared(
            compute_curve, "Testing on held-out rows", (compute_curve, fit), lambda p: compute_curve(fit, p)
        )
