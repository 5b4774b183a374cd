"""Predictions and metrics of the model at the best run's parameters."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gd_core.arrays import Array, Mask
from gd_core.inference import metrics
from gd_core.results.descent_result import DescentResult
from gd_core.results.equation import format_equation
from gd_core.solver.runs import Run
from gd_core.validation import InputError


class FittedModel(DescentResult):
    """The part of `Fit` that evaluates the fitted model."""

    @cached_property
    def equation(self) -> str:
        """The model with its fitted values, as text such as "y = 1.19303*x - 3.89578"."""
        return format_equation(self.problem, self.solution.theta)

    def defined(self, x: ArrayLike, run: Run | None = None) -> Mask:
        """Return which rows of `x` have a finite prediction.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, as for `predict`.
        run : Run, optional
            The run whose parameters are used. By default, the best.

        Returns
        -------
        ndarray of bool, of shape (rows,)
        """
        return np.isfinite(self.problem.predict(self._validate_inputs(x), (run or self.solution).theta)[:, 0])

    def predict(self, x: ArrayLike, run: Run | None = None) -> Array:
        """Return the model's prediction for each row of `x`.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, with the columns of the fitted data. A data frame or a dict of columns is accepted
            too.
        run : Run, optional
            The run whose parameters are used. By default, the best.

        Returns
        -------
        ndarray of shape (rows,)
            Predictions in y's units, or probabilities for a classifier.

        Raises
        ------
        InputError
            If the run diverged, `x` is invalid or outside the formula's domain, or the result is from
            `minimize`.
        """
        run, rows = run or self.solution, self._validate_inputs(x)
        self._check_not_diverged(run)
        predicted = self.problem.predict(rows, run.theta)[:, 0]
        if not np.isfinite(predicted).all():
            location = ", ".join(f"{value:g}" for value in rows[np.isfinite(predicted).argmin()])
            raise InputError(f"The formula has no finite value at {location}, which is outside its domain.")
        return predicted

    def extrapolated(self, x: ArrayLike) -> Mask:
        """Return which rows of `x` have an input outside the range of the fitted data.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns)
            The inputs, as for `predict`.

        Returns
        -------
        ndarray of bool, of shape (rows,)
        """
        rows, fitted_x = self._validate_inputs(x), self.problem.x
        return ((rows < fitted_x.min(axis=0)) | (rows > fitted_x.max(axis=0))).any(axis=1)

    @cached_property
    def errors(self) -> metrics.RegressionMetrics:
        """The `rmse`, in y's units, and the `r_squared` on the fitted rows, each with its weight."""
        return metrics.compute_regression_metrics(self.problem.dataset, self.predict(self.problem.x))

    @cached_property
    def confusion(self) -> NDArray[np.intp] | None:
        """The 2 × 2 confusion matrix, indexed by [actual, predicted], or None unless the model is a classifier."""
        return (
            metrics.compute_confusion_matrix(self.problem.dataset, self.predict(self.problem.x))
            if self.problem.is_binary
            else None
        )

    @cached_property
    def accuracy(self) -> float | None:
        """The weighted fraction of the rows that are classified correctly, or None unless the model is a classifier."""
        problem = self.problem
        return (
            metrics.compute_accuracy(problem.dataset, self.predict(problem.x)) if problem.is_binary else None
        )

    @property
    def outcomes(self) -> tuple[str, ...]:
        """For a binary target, the labels of y that are coded as 0 and as 1."""
        return self.problem.dataset.outcomes

    @property
    def break_even(self) -> float | None:
        """The x at which a line with one input predicts 0, or a logistic model a probability of 0.5; else None."""
        if (
            not self.problem.model.is_linear_predictor
            or len(self.weights) > 1
            or not self.weights[0]
            or self.problem.dataset.categories
        ):
            return None
        return -self.parameters["b"] / float(self.weights[0])

    @property
    def period(self) -> float | None:
        """The period in x's units, or None unless the model has one input and one sinusoid."""
        if self.problem.x.shape[1] != 1 or self.problem.dataset.categories:
            return None
        return self.problem.model.compute_period(self.solution.values)

    @property
    def origins(self) -> dict[str, float]:
        """The constant that the formula subtracts from each input, by name. It is empty for most formulas."""
        return self.problem.model.get_input_origins()

    def _validate_inputs(self, x: ArrayLike) -> Array:
        """Return `x` as an array of shape (rows, columns), encoded as the fitted data is."""
        if not self.problem.has_data:
            raise InputError("A result of minimize has no data, so it cannot predict.")
        return self.problem.dataset.encode_inputs(x)

    @staticmethod
    def _check_not_diverged(run: Run) -> None:
        """Raise `InputError` if `run` diverged."""
        if run.status == "diverged":
            raise InputError("The descent diverged, so it cannot predict. Lower the rate, or leave it unset.")
