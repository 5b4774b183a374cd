"""The parameters of an exported script: their variable names, and the map to them from solver coordinates."""

import keyword
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_core import Fit
from gd_core.arrays import Array, Mask
from gd_core.formula import FormulaModel

# The variables and built-in functions of the loop, except those with an underscore, which no parameter has.
RESERVED_NAMES = {
    "np", "math", "data", "columns", "x", "y", "weight", "rate", "steps", "step", "prediction",
    "derivative", "gradient", "theta", "unit", "basis", "direction", "random",
    "batches", "rows", "len", "range", "print", "float",
}  # fmt: skip


def get_column_mask(fit: Fit) -> Mask:
    """Return, for each input column of `fit`, whether its script uses it."""
    scaler = fit.problem.space.feature_scaler
    return scaler.is_kept if scaler and scaler.features.is_identity else np.ones(fit.problem.x.shape[1], bool)


@dataclass(frozen=True, eq=False)
class ScriptVariables:
    """The variables that hold the parameters of `fit` in its script.

    A formula has one scalar per parameter. Any other model has the array `w`, and then the scalars `b` and its
    extra parameters.
    """

    fit: Fit

    @cached_property
    def coefficient_count(self) -> int:
        """The length of the array `w`, or 0 for a formula."""
        return 0 if isinstance(self.fit.problem.model, FormulaModel) else int(get_column_mask(self.fit).sum())

    @cached_property
    def scalar_names(self) -> list[str]:
        """The variable name of each scalar parameter.

        The model's names are kept if all are ASCII alphanumeric identifiers that collide with no other variable.
        Otherwise they are p1, p2, and so on.
        """
        model = self.fit.problem.model
        names = list(model.names) if isinstance(model, FormulaModel) else ["b", *model.extra_parameter_names]
        reserved = {*RESERVED_NAMES, *self.fit.config.optimizer.state_names, *keyword.kwlist}
        if self.coefficient_count:
            reserved |= {"w", "dw", "z", "dz", "centre", "scale"}
        all_names = [*names, *(f"d{name}" for name in names)]
        are_valid = all(name.isascii() and name.isalnum() and name.isidentifier() for name in names)
        are_unique = len(set(all_names) - reserved) == len(all_names)
        return names if are_valid and are_unique else [f"p{index + 1}" for index in range(len(names))]

    @property
    def names(self) -> list[str]:
        """The names of all the variables, in the order of the parameters."""
        return ["w", *self.scalar_names] if self.coefficient_count else self.scalar_names

    @cached_property
    def constants(self) -> dict[str, float]:
        """The value of each fixed scalar parameter, by variable name."""
        space = self.fit.problem.space
        pairs = zip(self.scalar_names, space.names[-len(self.scalar_names) :], strict=True)
        return {variable: float(space.fixed[name]) for variable, name in pairs if name in space.fixed}

    @property
    def free_names(self) -> list[str]:
        """The names of the variables that the loop updates."""
        return [name for name in self.names if name not in self.constants]

    @cached_property
    def standardizes_x(self) -> bool:
        """Whether the script standardizes x. With constraints, `basis` includes that change instead."""
        space = self.fit.problem.space
        return bool(space.standardized and space.coefficient_count and not space.is_constrained)

    @cached_property
    def _parameter_indices(self) -> list[int]:
        """The index in the user's parameters of each value that the variables in `free_names` hold."""
        first_scalar = len(self.fit.problem.space.names) - len(self.scalar_names)
        coefficients = np.flatnonzero(get_column_mask(self.fit)).tolist() if self.coefficient_count else []
        scalars = enumerate(self.scalar_names, first_scalar)
        return coefficients + [index for index, name in scalars if name not in self.constants]

    @cached_property
    def basis(self) -> Array:
        """The matrix from solver coordinates to the values of the variables in `free_names`."""
        matrix = self.fit.problem.space.to_user_matrix[self._parameter_indices]
        if self.standardizes_x:  # w and b are then solver coordinates themselves
            matrix[: self.coefficient_count + 1] = np.eye(self.coefficient_count + 1, len(matrix))
        return matrix

    @cached_property
    def offset(self) -> Array:
        """The constant that is added to `basis @ theta`, which is nonzero only for a fixed entry of `w`."""
        return self.fit.problem.space.offset[self._parameter_indices, 0]

    @cached_property
    def is_diagonal(self) -> bool:
        """Whether each parameter variable in the script is a multiple of one entry of the solver's theta."""
        return np.array_equal(self.basis, np.diag(self.basis.diagonal()))

    @cached_property
    def is_identity(self) -> bool:
        """Whether the variables hold the solver coordinates themselves."""
        return np.array_equal(self.basis, np.eye(len(self.basis)))

    def iter_constant_lines(self) -> Iterator[str]:
        """Yield the lines that define the fixed parameters and the map from theta."""
        yield from (f"{name} = {value!r}  # fixed" for name, value in self.constants.items())
        if not self.is_diagonal:
            yield "# The parameters are basis @ theta + fixed_part, so that each constraint is on one entry of theta."
            yield f"basis, fixed_part = np.array({self.basis.tolist()}), np.array({self.offset.tolist()})"
        elif not self.is_identity:
            yield f"unit = np.array({self.basis.diagonal().tolist()})  # the parameters are theta * unit"

    def format_initial_values(self, theta: Array) -> str:
        """Return the statement that assigns the vector `theta` to the variables. Requires `is_identity`."""
        values = [f"np.array({theta[: self.coefficient_count].tolist()})"] if self.coefficient_count else []
        values += map(repr, theta[self.coefficient_count :].tolist())
        return f"{', '.join(self.free_names)} = {', '.join(values)}"

    def format_unpacking(self) -> str:
        """Return the statement that assigns the variables from the script's theta."""
        values = (
            "theta"
            if self.is_identity
            else "theta * unit"
            if self.is_diagonal
            else "basis @ theta + fixed_part"
        )
        names = self.free_names
        if not self.coefficient_count:
            return f"{', '.join(names)}{',' if len(names) == 1 else ''} = {values}"
        values, count = values if self.is_identity else f"({values})", self.coefficient_count
        parts = [f"{values}[:{count}]", *(f"{values}[{count + index}]" for index in range(len(names) - 1))]
        return f"{', '.join(names)} = {', '.join(parts)}"

    def format_gradient(self) -> str:
        """Return the expression for the gradient in solver coordinates, from each variable's partial derivative."""
        partials = f"np.hstack([{', '.join(f'd{name}' for name in self.free_names)}])"
        return partials if self.is_identity else f"{partials} {'* unit' if self.is_diagonal else '@ basis'}"

    def iter_result_lines(self) -> Iterator[str]:
        """Yield the lines that print the parameters in the units of the data."""
        if self.standardizes_x:
            intercept = self.scalar_names[0]
            yield f"w, {intercept} = w / scale, {intercept} - (w / scale) @ centre  # back to the data's units"
        if self.coefficient_count:
            yield 'print("w =", w.tolist())'
        yield from (f'print("{name} =", float({name}))' for name in self.scalar_names)
