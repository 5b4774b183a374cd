"""The closed-form solution of linear least squares, as a check on the descent."""

import numpy as np

from gd_core.arrays import Array
from gd_core.dataset import Dataset
from gd_core.problem.design import compute_moments
from gd_core.problem.features import FeatureSet
from gd_core.problem.parameter_space import FeatureScaler


class LeastSquares:
    """The closed-form linear least-squares solution, computed from the dataset's weighted moments."""

    def __init__(self, dataset: Dataset, degree: int) -> None:
        """Solve for a polynomial of `degree` in the inputs of `dataset`, and store its coefficients and errors."""
        terms, y = FeatureSet.from_dataset(dataset, degree, standardize=True), dataset.y
        moments = compute_moments(dataset, terms)
        columns = FeatureScaler.from_moments(
            terms, moments, moments.find_informative_columns(), standardize=True
        )
        input_count, to_user = len(columns.scale), columns.compute_user_matrices()[0]
        root = np.linalg.qr(
            moments.rescale_columns(columns.is_kept, columns.centre, columns.scale).covariance_root
        ).R
        inverse = np.eye(input_count + 1)  # with centred inputs, the intercept is the mean of y
        inverse[:input_count, :input_count] = np.linalg.inv(root[:input_count, :input_count])
        self.values = to_user @ inverse @ np.append(root[:input_count, -1], moments.mean[-1])
        self.weights, self.intercept = self.values[:-1], float(self.values[-1])

        self.standard_errors: Array | None = None  # of the weights and then the intercept
        relative_errors = np.linalg.norm(to_user @ inverse, axis=1)  # to that of the weighted mean of y
        if dataset.sigma is not None:
            self.standard_errors = relative_errors / np.linalg.norm(1 / dataset.sigma)
        elif (dof := len(y) - input_count - 1) > 0:
            self.standard_errors = relative_errors * np.linalg.norm(root[input_count:, -1]) / np.sqrt(dof)

    def __repr__(self) -> str:
        return f"LeastSquares(weights={self.weights}, intercept={self.intercept})"
