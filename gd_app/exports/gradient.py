"""The gradient lines of an exported script, traced from the model's prediction and the objective.

No derivative of a model or loss is written here. The model is evaluated on dual numbers whose values are tracers,
so automatic differentiation yields each partial derivative as an expression.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from gd_app.exports.tracing import format_expression, iter_subexpressions, make_symbol
from gd_app.exports.variables import ScriptVariables
from gd_core.formula import FormulaModel, evaluate_tree, make_variable


@dataclass(frozen=True, eq=False)
class SymbolicInputs:
    """A substitute for a model's `x`, whose only operation is the product with the parameters (w, b)."""

    coefficients: list[Any]
    linear_predictor: Any

    def __matmul__(self, parameters: list[Any]) -> Any:
        """Return the symbol for x @ w + b. Raise TypeError unless `parameters` is all of w and b."""
        if list(map(id, parameters)) != list(map(id, self.coefficients)):
            raise TypeError("x can be traced only in the product with all of w and b.")
        return self.linear_predictor


def uses_loss_scale_variable(variables: ScriptVariables) -> bool:
    """Return whether the script names the loss scale `c`: the loss has one, and no parameter has that name."""
    return bool(variables.fit.problem.full_objective.loss.default_scale) and "c" not in variables.names


def iter_gradient_lines(variables: ScriptVariables) -> Iterator[str]:
    """Yield the lines that compute the prediction, and the partial derivative d<name> of each free variable."""
    model = variables.fit.problem.model
    if isinstance(model, FormulaModel):
        return _iter_formula_lines(model, variables)
    return _iter_linear_predictor_lines(variables)


def _iter_formula_lines(formula: FormulaModel, variables: ScriptVariables) -> Iterator[str]:
    """Yield the script lines that compute the prediction of `formula` and its gradient.

    As in the solver, a row's non-finite derivative counts as 0.
    """
    values = {name: make_symbol(f"x[:, {column}]") for name, column in formula.inputs.items()}
    values |= dict(zip(formula.names, _make_dual_symbols(variables.scalar_names), strict=True))
    prediction, penalty = evaluate_tree(formula.tree, values), variables.fit.options.penalty
    yield f"prediction = {format_expression(prediction.value)}"
    yield from _iter_loss_derivative_lines(variables)
    for index, name in enumerate(variables.scalar_names):
        if name not in variables.constants:
            row_terms = format_expression(make_symbol("derivative") * prediction.partials[index])
            penalty_term = f" + {penalty!r} * {name}" if penalty else ""
            yield f"d{name} = np.nan_to_num({row_terms}, posinf=0, neginf=0).mean(){penalty_term}"


def _iter_linear_predictor_lines(variables: ScriptVariables) -> Iterator[str]:
    """Yield the gradient lines of a model that depends on x only through z = x @ w + b."""
    intercept, *extra_names = variables.scalar_names
    z, *extra_parameters = _make_dual_symbols(["z", *extra_names])
    coefficients = [make_symbol("w") for _ in range(variables.coefficient_count)] + [make_symbol(intercept)]
    inputs: Any = SymbolicInputs(coefficients, z)
    theta: Any = [*coefficients, *extra_parameters]
    prediction: Any = variables.fit.problem.model.predict(inputs, theta)
    row_terms = {index: make_symbol("derivative") * partial for index, partial in prediction.partials.items()}

    if prediction is z:
        yield f"prediction = x @ w + {intercept}"
        yield from _iter_loss_derivative_lines(variables)
    else:
        yield f"z = x @ w + {intercept}"
        yield f"prediction = {format_expression(prediction.value)}"
        yield from _iter_loss_derivative_lines(variables)
        yield f"dz = {format_expression(row_terms[0])}"
        row_terms[0] = make_symbol("dz")
    penalty = variables.fit.options.penalty
    penalty_term = f" + {penalty!r} * w{' / scale**2' if variables.standardizes_x else ''}" if penalty else ""
    yield f"dw = {format_expression(row_terms[0])} @ x / len(y){penalty_term}"
    for index, name in enumerate(variables.scalar_names):
        if name not in variables.constants:
            yield f"d{name} = np.mean({format_expression(row_terms[index])})"


def _iter_loss_derivative_lines(variables: ScriptVariables) -> Iterator[str]:
    """Yield the lines that compute the derivative of each row's weighted loss with respect to its prediction."""
    objective, weight = variables.fit.problem.full_objective, make_symbol("weight")
    derivative: Any = replace(
        objective,
        loss=replace(objective.loss, c=make_symbol("c"))
        if uses_loss_scale_variable(variables)
        else objective.loss,
        y=make_symbol("y"),
        row_weights=None if objective.row_weights is None else weight,
    ).compute_row_derivatives(make_symbol("prediction"))
    roots = [node for node in iter_subexpressions(derivative) if format_expression(node) == "weight**0.5"]
    if roots:
        yield "root_weight = weight**0.5  # proportional to 1 / sigma"
    source = format_expression(derivative, dict.fromkeys(map(id, roots), "root_weight"))
    yield f"derivative = {source}  # of each row's loss, with respect to its prediction"


def _make_dual_symbols(names: list[str]) -> list[Any]:
    """Return a dual number for each of `names`, whose partial derivative has the name's index as its key."""
    return [make_variable(make_symbol(name), index) for index, name in enumerate(names)]
