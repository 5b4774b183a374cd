"""LaTeX for the model and the loss, with the current parameter values substituted."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from gd_core.arrays import Array
from gd_core.formula import Call, FormulaModel, Name, Node, Number
from gd_core.lowlevel import ActivationModel, Feature, Line, Model, Network, Problem

SUM, PRODUCT, POWER, ATOM = range(4)  # precedence levels, lowest first
MAX_TERMS = 4  # shown in an equation
RELATIONS: dict[Callable[..., Any], str] = {
    np.less: "<", np.less_equal: r"\le", np.greater: ">", np.greater_equal: r"\ge", np.equal: "=",
    np.not_equal: r"\ne", np.logical_and: r"\text{ and }",
}  # fmt: skip


def format_number(value: float, digits: int = 5) -> str:
    """Format `value` to `digits` significant digits, with any exponent as a power of ten."""
    return re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", f"{value + 0.0:.{digits}g}")


def format_model(problem: Problem, theta: Array) -> str:
    """Return the model's equation at `theta` (solver coordinates), with values in the data's units."""
    return _format_equation(problem.model, problem, problem.space.to_user(theta)[:, 0].tolist())


@singledispatch
def _format_equation(model: Model, problem: Problem, values: list[float]) -> str:
    """Return the equation of `model` with its parameters' `values`. This default does not know its form."""
    assignments = [
        rf"\text{{{sanitize_name(name)}}} = {format_number(value)}"
        for name, value in zip(problem.space.names[:MAX_TERMS], values, strict=False)
    ]
    arguments = r",\ ".join([*assignments, *([r"\dots"] if len(values) > MAX_TERMS else [])])
    return _apply_link(problem, rf"\text{{{sanitize_name(model.label)}}}(x;\ {arguments})")


@_format_equation.register
def _format_line_equation(model: Line, problem: Problem, values: list[float]) -> str:
    """Return the LaTeX equation of a linear or logistic model with the parameter `values` substituted."""
    line = _format_predictor(problem, values)
    if problem.is_binary:
        return rf"p = \operatorname{{sigmoid}}(w x + b) = \operatorname{{sigmoid}}({line})"
    return rf"\hat y = w x + b = {line}"


@_format_equation.register
def _format_activation_equation(model: ActivationModel, problem: Problem, values: list[float]) -> str:
    """Return the LaTeX equation level + height · activation(w·x + b) with `values` substituted."""
    level, height = map(format_number, values[-2:])
    activation = f"{format_function_name(model.activation)}({_format_predictor(problem, values)})"
    return rf"\hat y = {level} + {height}\,{activation}".replace("+ -", "- ")


@_format_equation.register
def _format_network_equation(model: Network, problem: Problem, values: list[float]) -> str:
    """Return the general LaTeX equation of a network with one hidden layer; `values` is not used."""
    unit_count = sum(name[0] == "v" for name in problem.space.names)
    return _apply_link(problem, rf"c + \sum_{{j=1}}^{{{unit_count}}} v_j \tanh(w_j x + b_j)")


@_format_equation.register
def _format_formula_equation(model: FormulaModel, problem: Problem, values: list[float]) -> str:
    """Return the formula in LaTeX, followed by a copy with `values` substituted if there is data."""
    general = format_expression(model.tree, {})
    if not problem.has_data:
        return f"f({', '.join(map(format_symbol, model.names))}) = {general}"
    left = format_fitted(problem, r"\hat y")
    substituted = format_expression(model.tree, dict(zip(model.names, values, strict=True)))
    aligned = rf"\begin{{aligned}} {left} &= {general} \\ &= {substituted} \end{{aligned}}"
    return aligned if len(substituted) > 70 else f"{left} = {general} = {substituted}"


def _apply_link(problem: Problem, output: str) -> str:
    """Return the equation that turns the model's `output` into a prediction or a probability."""
    return (
        rf"p = \operatorname{{sigmoid}}\Bigl({output}\Bigr)" if problem.is_binary else rf"\hat y = {output}"
    )


def _format_predictor(problem: Problem, values: list[float]) -> str:
    """Return w·x + b with the leading parameter `values` substituted, shortened to `MAX_TERMS` terms."""
    *w, b = values[: problem.space.coefficient_count + 1]
    assert problem.space.feature_scaler
    terms = [
        rf"{format_number(weight)}\,{_format_term(term, problem)}"
        for weight, term in zip(w[:MAX_TERMS], problem.space.feature_scaler.features.features, strict=False)
    ]
    return " + ".join([*terms, *([r"\dots"] if len(w) > MAX_TERMS else []), format_number(b)]).replace(
        "+ -", "- "
    )


def _format_term(term: Feature, problem: Problem) -> str:
    """Return a feature as a category indicator or a product of powers of the inputs."""
    if term.category is not None:
        return rf"[\text{{{sanitize_name(problem.dataset.categories[term.columns[0]][term.category])}}}]"
    names = {column: f"x_{{{column + 1}}}" if problem.x.shape[1] > 1 else "x" for column in term.columns}
    powers = {name: term.columns.count(column) for column, name in names.items()}
    return " ".join(name if power == 1 else f"{name}^{{{power}}}" for name, power in powers.items())


def format_loss(problem: Problem, penalty: float | None) -> str:
    """Return the equation of the cost function, with the L2 term if `penalty` is nonzero."""
    loss_function = problem.objective.loss
    arguments = "w, b" if problem.has_linear_predictor else r"\theta"
    text = rf"J({arguments}) = {format_mean(problem, len(problem.y))} {loss_function.formula}"
    if penalty:
        text += rf" \;+\; \frac{{{format_number(penalty)}}}{{2}}\," + (
            r"\lvert\theta\rvert^2" if isinstance(problem.model, FormulaModel) else "w^2"
        )
    if problem.is_binary:
        return text
    text += rf",\qquad {format_error(problem)}"
    return text + (rf",\quad c = {format_number(loss_function.c)}" if loss_function.default_scale else "")


def format_mean(problem: Problem, row_count: int) -> str:
    """Return the operator that averages over `row_count` rows, with the weight u if it multiplies the loss."""
    objective = problem.full_objective
    is_weighted = objective.row_weights is not None and not objective.weights_are_precisions
    return rf"\frac{{1}}{{{row_count}}} \sum" + r" u\," * is_weighted


def format_error(problem: Problem) -> str:
    """Return the equation of one row's error r, with the root of its weight u if that scales the error."""
    objective = problem.full_objective
    prediction = "p" if problem.is_binary else format_fitted(problem, r"\hat y")
    error = f"{prediction} - {format_fitted(problem, 'y')}"
    is_scaled = objective.row_weights is not None and objective.weights_are_precisions
    return rf"r = \sqrt u\,({error})" if is_scaled else f"r = {error}"


def format_fitted(problem: Problem, symbol: str) -> str:
    """Return `symbol`, or its logarithm if the formula of `problem` fits the logarithm of y."""
    logarithm = problem.model.logarithm
    return f"{format_function_name(logarithm)} {symbol}" if logarithm else symbol


def format_symbol(name: str) -> str:
    """Return the LaTeX of the parameter or input `name`, such as w_{1} for w1."""
    return format_expression(Name(name), {})


def stack_equations(lines: Sequence[str], environment: str) -> str:
    """Return `lines`, one below another, in the LaTeX `environment`."""
    return rf"\begin{{{environment}}} " + r" \\[6pt] ".join(lines) + rf" \end{{{environment}}}"


def format_function_name(func: Callable[..., Any]) -> str:
    """Return the LaTeX operator for `func`."""
    return {"log10": r"\log_{10}", "log2": r"\log_2", "minimum": r"\min", "maximum": r"\max"}.get(
        func.__name__, rf"\operatorname{{{sanitize_name(func.__name__)}}}"
    )


def sanitize_name(name: str) -> str:
    """Keep only the letters and digits of a user's `name`, so that it cannot contain a LaTeX command."""
    return r"\ ".join(re.findall(r"[^\W_]+", name)) or "?"


def format_expression(node: Node, values: Mapping[str, float], min_precedence: int = SUM) -> str:
    """Format `node` with `values` substituted, in parentheses if its precedence is below `min_precedence`."""
    text, precedence = _format_node(node, values)
    return rf"\left({text}\right)" if precedence < min_precedence else text


def _format_constant(value: float, digits: int) -> tuple[str, int]:
    """Return the LaTeX for `value` and its precedence. Pi and e are written as symbols."""
    text = r"\pi" if value == np.pi else "e" if value == np.e else format_number(value, digits)
    return text, SUM if value < 0 else PRODUCT if "times" in text else ATOM


def _format_node(node: Node, values: Mapping[str, float]) -> tuple[str, int]:
    """Return the LaTeX for `node`, without outer parentheses, and its precedence."""
    match node:
        case Name(name) if name not in values:
            indexed = re.fullmatch(r"([A-Za-z])_?(\d*)", name)
            return f"{indexed[1]}_{{{indexed[2]}}}" if indexed else rf"\text{{{sanitize_name(name)}}}", ATOM
        case Name(name):
            return _format_constant(values[name], digits=5)
        case Number(value):
            return _format_constant(value, digits=15)
        case Call(np.add, (left, right)):
            return f"{format_expression(left, values)} + {format_expression(right, values)}".replace(
                "+ -", "- "
            ), SUM
        case Call(np.subtract, (left, right)):
            return f"{format_expression(left, values)} - {format_expression(right, values, PRODUCT)}", SUM
        case Call(np.negative, (inner,)):
            return f"-{format_expression(inner, values, PRODUCT)}", SUM
        case Call(np.multiply, (left, right)):
            is_left_sum = isinstance(left, Call) and left.function in (np.add, np.subtract)
            first, second = (
                format_expression(left, values, PRODUCT if is_left_sum else SUM),
                format_expression(right, values, PRODUCT),
            )
            sign = r" \cdot " if re.match(r"\{*\d|\\frac", second) else r"\,"
            return first + sign + second, SUM if first.startswith("-") else PRODUCT
        case Call(np.divide, (numerator, denominator)):
            return (
                rf"\frac{{{format_expression(numerator, values)}}}{{{format_expression(denominator, values)}}}",
                POWER,
            )
        case Call(np.power, (base, exponent)):
            return (
                f"{{{format_expression(base, values, ATOM)}}}^{{{format_expression(exponent, values)}}}",
                POWER,
            )
        case Call(np.sqrt, (inner,)):
            return rf"\sqrt{{{format_expression(inner, values)}}}", ATOM
        case Call(np.absolute, (inner,)):
            return rf"\left|{format_expression(inner, values)}\right|", ATOM
    assert isinstance(node, Call)
    arguments = [format_expression(argument, values) for argument in node.arguments]
    if node.function in RELATIONS:
        return f" {RELATIONS[node.function]} ".join(arguments), SUM
    if node.function is np.where:
        condition, if_true, if_false = arguments
        cases = rf"{if_true} & \text{{if }} {condition} \\ {if_false} & \text{{otherwise}}"
        return rf"\left\{{\begin{{array}}{{ll}} {cases} \end{{array}}\right\}}", ATOM
    return rf"{format_function_name(node.function)}\!\left({', '.join(arguments)}\right)", ATOM
