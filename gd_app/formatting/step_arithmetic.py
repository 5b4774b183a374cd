"""The formulas and tables that derive one descent step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gd_app.formatting import latex
from gd_app.formatting.units import count_constant_digits, format_number
from gd_core.analysis import RowTerms, StepDerivation
from gd_core.arrays import Array
from gd_core.lowlevel import Problem, RescaledModel

DISPLAYED_ROW_COUNT = 4  # data rows in the table
MAX_FULLY_DISPLAYED_ROWS = 10  # a table or batch up to this size is shown in full
MAX_DERIVED_PARAMETERS = 3  # with more, only the two on the plots' axes get columns
MAX_DISPLAYED_INPUTS = 3
INTERCEPT_NAME = "b"

type Table = list[list[str]]  # the header, and then the rows


@dataclass(frozen=True, eq=False)
class StepArithmetic:
    """The LaTeX and the table cells of `derivation`. `axes` are the indices of the plotted parameters."""

    derivation: StepDerivation
    axes: tuple[int, ...]

    @property
    def problem(self) -> Problem:
        """The problem on which the step was taken."""
        return self.derivation.problem

    @property
    def loss_symbol(self) -> str:
        """The symbol of the minimized quantity: J with a dataset, and f without."""
        return "J" if self.problem.has_data else "f"

    @cached_property
    def symbols(self) -> list[str]:
        """A short name for each parameter. The weights of several features are w1, w2 and so on."""
        names = self.problem.parameter_names
        if not self.problem.has_linear_predictor or len(self.problem.space.names) <= 2:
            return names
        return [name if name == INTERCEPT_NAME else f"w{i}" for i, name in enumerate(names, 1)]

    @property
    def derived_indices(self) -> tuple[int, ...]:
        """The indices of the parameters whose partial derivatives are derived row by row."""
        count = self.problem.parameter_count
        return tuple(range(count)) if count <= MAX_DERIVED_PARAMETERS else self.axes

    @cached_property
    def row_terms(self) -> RowTerms:
        """The terms of the displayed rows."""
        count = self.derivation.row_count
        return self.derivation.compute_row_terms(
            count if count <= MAX_FULLY_DISPLAYED_ROWS else DISPLAYED_ROW_COUNT
        )

    @cached_property
    def is_error_derivative(self) -> bool:
        """Whether the loss's derivative is the error itself, as for half the squared error and the log loss."""
        objective = self.derivation.objective
        return objective.loss.derivative_formula == "r" and objective.row_weights is None

    @cached_property
    def digits(self) -> int:
        """The number of significant digits that shows the step's change of the first plotted parameter."""
        before, after = self.derivation.theta[self.axes[0]], self.derivation.next_theta[self.axes[0]]
        return int(np.clip(4 + count_constant_digits(np.array([before, after])), 6, 12))

    def format_partial(self, index: int) -> str:
        """Return the plain-text symbol of the partial derivative with respect to the parameter `index`."""
        return f"∂{self.loss_symbol}/∂{self.symbols[index]}"

    def _format_latex_partial(self, index: int, numerator: str = "") -> str:
        """Return the LaTeX of the derivative of `numerator`, by default the loss, by the parameter `index`."""
        symbol = latex.format_symbol(self.symbols[index])
        return rf"\frac{{\partial {numerator or self.loss_symbol}}}{{\partial {symbol}}}"

    def format_model(self) -> str:
        """Return the LaTeX of the model and of one row's error."""
        problem = self.problem
        if not problem.has_linear_predictor:
            model = latex.format_model(problem, self.derivation.theta[:, None])
        else:
            line = "w x + b" if len(problem.space.names) <= 2 else r"w_1 x_1 + w_2 x_2 + \dots + b"
            model = rf"p = \operatorname{{sigmoid}}({line})" if problem.is_binary else rf"\hat y = {line}"
        if not problem.has_data:
            return model
        return (
            rf"{model}, \quad {latex.format_error(problem)}"
            if len(model) < 20
            else latex.stack_equations([model, latex.format_error(problem)], "gathered")
        )

    def format_derivatives(self) -> str:
        """Return the LaTeX of the loss and of its partial derivatives, as means over the step's rows."""
        objective = self.derivation.objective
        loss, mean = objective.loss, latex.format_mean(self.problem, self.derivation.row_count)
        # The chain rule's factor for an error that is multiplied by the root of its weight.
        factor = (
            r"\sqrt u\," if objective.row_weights is not None and objective.weights_are_precisions else ""
        )
        lines = [f"J &= {mean} {loss.formula}{self._format_penalty(None)}"]
        for index in self.derived_indices:
            term = rf"{factor}{loss.derivative_formula}\,{self._format_output_derivative(index)}"
            lines.append(f"{self._format_latex_partial(index)} &= {mean} {term}{self._format_penalty(index)}")
        return latex.stack_equations(lines, "aligned")

    def _format_output_derivative(self, index: int) -> str:
        """Return the LaTeX of the derivative of the model's output with respect to the parameter `index`."""
        symbol = self.symbols[index]
        if not self.problem.has_linear_predictor:
            output = "z" if self.problem.is_binary else latex.format_fitted(self.problem, r"\hat y")
            return self._format_latex_partial(index, output)
        return "" if symbol == INTERCEPT_NAME else latex.format_symbol(f"x{symbol[1:]}")

    def _format_penalty(self, index: int | None) -> str:
        """Return the LaTeX that the penalty adds to the loss or, given `index`, to that partial derivative."""
        space = self.problem.space
        if self.derivation.objective.penalty is None:
            return ""
        is_mixed = (
            space.standardized and space.feature_scaler and not space.feature_scaler.features.is_identity
        )
        if is_mixed or not self.problem.has_linear_predictor:
            penalty = r"\text{penalty}"
            return f" + {penalty if index is None else self._format_latex_partial(index, penalty)}"
        if index is None:
            term = r"(w/\sigma)^2" if space.standardized else "w^2"
            return r" + \tfrac{\lambda}{2} " + (term if len(space.names) <= 2 else rf"\sum {term}")
        if self.symbols[index] == INTERCEPT_NAME:
            return ""
        scale = r"/\sigma^2" if space.standardized else ""
        return rf" + \lambda\,{latex.format_symbol(self.symbols[index])}{scale}"

    def format_gradient(self) -> str:
        """Return the LaTeX of the gradient, as a column of partial derivatives and a column of their values."""
        indices = self.derived_indices
        ellipsis = [r"\vdots"] if len(indices) < self.problem.parameter_count else []
        partials = [
            rf"\partial {self.loss_symbol}/\partial {latex.format_symbol(self.symbols[i])}" for i in indices
        ]
        values = [latex.format_number(self.derivation.gradient[i], 6) for i in indices]
        columns = (latex.stack_equations([*cells, *ellipsis], "pmatrix") for cells in (partials, values))
        return " = ".join([rf"\nabla {self.loss_symbol}", *columns])

    def format_plain_update(self) -> str:
        """Return the LaTeX of plain gradient descent's update of the plotted parameters."""
        symbols = {i: latex.format_symbol(self.symbols[i]) for i in self.axes}
        return r" \quad ".join(
            rf"{symbol} \leftarrow {symbol} - \alpha {self._format_latex_partial(i)}"
            for i, symbol in symbols.items()
        )

    def build_row_table(self) -> tuple[Table, Table]:
        """Return the table of the displayed rows' terms, and its footer rows, which add up to the gradient."""
        derivation, terms = self.derivation, self.row_terms
        row_indices = range(len(terms.y)) if derivation.batch_indices is None else derivation.batch_indices
        columns = {"Row": [f"{index + 1:,}" for index in row_indices[: len(terms.y)]]}
        columns |= self._build_input_columns()
        numeric_columns, gradient_titles = self._build_term_columns()
        columns |= {title: [format_number(v, 5) for v in values] for title, values in numeric_columns.items()}
        table = [list(columns), *map(list, zip(*columns.values(), strict=True))]
        if len(terms.y) < derivation.row_count:
            table.append(["⋮", *[""] * (len(columns) - 1)])

        def build_footer_row(title: str, loss: float, gradient: Array, is_total: bool) -> list[str]:
            """Return a footer row with `loss` and each entry of `gradient` under its column. `is_total` labels them."""
            cells = {"Row": title, "loss": "J = " * is_total + format_number(loss, 6)}
            for i, column_title in gradient_titles.items():
                cells[column_title] = f"{self.format_partial(i)} = " * is_total + format_number(
                    gradient[i], 6
                )
            return [cells.get(column_title, "") for column_title in columns]

        mean_title = f"Mean of {derivation.row_count:,}"
        if derivation.objective.penalty is None:
            return table, [build_footer_row(mean_title, derivation.loss, derivation.gradient, True)]
        return table, [
            build_footer_row(mean_title, derivation.mean_loss, derivation.mean_gradient, False),
            build_footer_row("+ penalty", derivation.penalty, derivation.penalty_gradient, False),
            build_footer_row("Total", derivation.loss, derivation.gradient, True),
        ]

    def _build_input_columns(self) -> dict[str, list[str]]:
        """Return the cells of the inputs by column title. A linear model shows the derived weights' features."""
        terms, sample = self.row_terms, self.derivation.compute_row_terms(200)
        if self.problem.has_linear_predictor:
            inputs, sampled_inputs = terms.jacobian, sample.jacobian
            titles = {
                i: f"x{self.symbols[i][1:]}"
                for i in self.derived_indices
                if self.symbols[i] != INTERCEPT_NAME
            }
        else:
            inputs, sampled_inputs = terms.x, sample.x
            titles = {
                i: f"x{i + 1}" if len(inputs) > 1 else "x" for i in range(len(inputs))[:MAX_DISPLAYED_INPUTS]
            }
        # An input that is far from 0, such as a date, needs more digits to tell its rows apart.
        return {
            title: [format_number(value, 5 + count_constant_digits(sampled_inputs[i])) for value in inputs[i]]
            for i, title in titles.items()
        }

    def _build_term_columns(self) -> tuple[dict[str, Array], dict[int, str]]:
        """Return the columns from y to the gradient by title, and the title of each derived parameter's column."""
        terms, is_binary = self.row_terms, self.problem.is_binary
        log = "log " if latex.format_fitted(self.problem, "y") != "y" else ""
        columns = {} if terms.weight is None else {"weight u": terms.weight}
        columns |= {f"{log}y": terms.y, "p" if is_binary else f"{log}ŷ": terms.prediction}
        columns |= {"error": terms.error, "loss": terms.loss}
        factor = "error" if self.is_error_derivative else "loss′"
        columns[factor] = terms.loss_derivative
        gradient_titles = {}
        for i in self.derived_indices:
            symbol = self.symbols[i]
            if not self.problem.has_linear_predictor:
                output_derivative = f"∂{'z' if is_binary else f'{log}ŷ'}/∂{symbol}"
                columns[output_derivative] = terms.jacobian[i]
            else:
                output_derivative = "1" if symbol == INTERCEPT_NAME else f"x{symbol[1:]}"
            gradient_titles[i] = f"{factor} × {output_derivative}"
            columns[gradient_titles[i]] = terms.gradient[i]
        return columns, gradient_titles

    @cached_property
    def direction_name(self) -> str:
        """The name of the vector that the rate multiplies: "gradient", an optimizer state, or "direction"."""
        details = self.derivation.details
        assert details
        candidates = (
            {"gradient": details.gradient} if not details.optimizer_state else details.optimizer_state
        )
        return next(
            (name for name, values in candidates.items() if np.array_equal(values, details.direction)),
            "direction",
        )

    def build_update_table(self) -> Table:
        """Return every parameter before and after the step, with the gradient and the optimizer's state."""
        derivation, details = self.derivation, self.derivation.details
        assert details
        vectors = {"now": derivation.theta, "gradient": details.gradient}
        for name, values in details.optimizer_state.items():
            vectors |= {f"old {name}": details.previous_state[name], name: values}
        vectors[self.direction_name] = details.direction
        vectors[f"α × {self.direction_name}"] = details.rate * details.direction
        vectors["new"] = derivation.next_theta
        if self.parameter_units is not None:
            vectors["unit"] = self.parameter_units
        table = [["", *self.symbols]]
        for title, values in vectors.items():
            digits = self.digits if title in ("now", "new") else 6
            table.append([title, *(format_number(value, digits) for value in values)])
        is_wide = len(self.symbols) > len(vectors)
        return list(map(list, zip(*table, strict=True))) if is_wide else table

    @property
    def parameter_units(self) -> Array | None:
        """The factors by which a standardized nonlinear model multiplies its parameters, or None."""
        model, space = self.derivation.objective.model, self.problem.space
        if space.feature_scaler:  # its standardization is applied to x, and not to the parameters
            units = model.unit[:, 0] if isinstance(model, RescaledModel) else np.ones(1)
        else:
            units = space.to_user_matrix[space.is_kept].diagonal()
        return units if (units != 1).any() else None
