"""The fitted model as plain text, in the syntax of formulas."""

import re
from collections.abc import Callable, Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from gd_core.arrays import Array, Mask
from gd_core.formula.model import FormulaModel
from gd_core.formula.parsing import FUNCTIONS
from gd_core.formula.tree import Call, Name, Node, Number
from gd_core.inference.derived import quote_name
from gd_core.models import ActivationModel, Line, Model, Network
from gd_core.problem.data_problem import Problem

MIN_DIGITS, MAX_DIGITS = 6, 17
# Rounding the parameters may change a prediction by this fraction of y's scale.
MAX_ROUNDING_EFFECT = 1e-4
MAX_NOISE_EFFECT = 1e-12  # a term that changes no prediction by this fraction of y's scale is rounding noise
MAX_NOISE_TEST_SIZE = 100_000  # rows × parameters

COMPARISON, SUM, PRODUCT, NEGATION, POWER, ATOM = range(6)  # precedences, from the loosest
BINARY_OPERATORS: dict[Callable[..., Any], tuple[str, int]] = {
    np.less: (" < ", COMPARISON),
    np.less_equal: (" <= ", COMPARISON),
    np.greater: (" > ", COMPARISON),
    np.greater_equal: (" >= ", COMPARISON),
    np.equal: (" == ", COMPARISON),
    np.not_equal: (" != ", COMPARISON),
    np.add: (" + ", SUM),
    np.subtract: (" - ", SUM),
    np.multiply: ("*", PRODUCT),
    np.divide: ("/", PRODUCT),
    np.power: ("^", POWER),
}


def format_equation(problem: Problem, theta: Array) -> str:
    """Return the model of `problem` with the parameters `theta` substituted, such as "y = 2*x + 1"."""
    model, dataset, names = problem.model, problem.dataset, problem.space.names
    if not problem.has_data:
        return f"f({', '.join(map(quote_name, names))}) = {_format_model(model, problem, {})}"
    right = _format_model(model, problem, dict(zip(names, _format_parameters(problem, theta), strict=True)))
    target = quote_name(dataset.y_name or "y")
    if problem.is_binary:
        return f"P({target} = {dataset.outcomes[1]}) = sigmoid({right})"
    return f"{format_left_side(model, target)} = {right}"


def format_left_side(model: Model, target: str) -> str:
    """Return what `model` predicts: `target`, or its logarithm."""
    return f"{_get_function_name(model.logarithm)}({target})" if model.logarithm else target


@singledispatch
def _format_model(model: Model, problem: Problem, numbers: dict[str, str]) -> str:
    """Return the prediction of `model`, with the text in `numbers` for each parameter.

    This default is for a model whose form is unknown.
    """
    arguments = [*_list_terms(problem), *(f"{quote_name(name)} = {text}" for name, text in numbers.items())]
    return f"{model.label}({', '.join(arguments)})"


@_format_model.register
def _format_formula(model: FormulaModel, problem: Problem, numbers: dict[str, str]) -> str:
    """Return the formula's right side, with the text in `numbers` for each parameter."""
    return format_expression(model.tree, numbers)


@_format_model.register
def _format_line(model: Line, problem: Problem, numbers: dict[str, str]) -> str:
    """Return w·x + b as text, such as "2*x + 1", with the text in `numbers` for each parameter."""
    return _format_linear_combination(list(numbers.values()), _list_terms(problem))


@_format_model.register
def _format_activation_model(model: ActivationModel, problem: Problem, numbers: dict[str, str]) -> str:
    """Return height*activation(w·x + b) + level as text, with the text in `numbers` for each parameter."""
    *coefficients, level, height = numbers.values()
    argument = _format_linear_combination(coefficients, _list_terms(problem))
    return _format_linear_combination(
        [height, level], [f"{_get_function_name(model.activation)}({argument})"]
    )


@_format_model.register
def _format_network(model: Network, problem: Problem, numbers: dict[str, str]) -> str:
    """Return the network as a sum of v*tanh(w·x + b) terms, with the text in `numbers` for each parameter."""
    values, terms = list(numbers.values()), _list_terms(problem)
    width = len(terms) + 1  # w… and b of one unit
    hidden_size = len(values) // (width + 1) * width
    units = [
        f"tanh({_format_linear_combination(values[i : i + width], terms)})"
        for i in range(0, hidden_size, width)
    ]
    return _format_linear_combination(values[hidden_size:], units)


def _list_terms(problem: Problem) -> list[str]:
    """Return the text of each feature of `problem`: an input, a product of powers, or [column = category]."""
    assert problem.space.feature_scaler
    features, terms = problem.space.feature_scaler.features, []
    for feature, text in zip(features.features, features.format_names(problem.dataset), strict=True):
        if feature.category is not None:
            terms.append(f"[{text}]")
        else:
            terms.append(text if len(feature.columns) > 1 else quote_name(text))
    return terms


def format_expression(node: Node, substitutions: Mapping[str, str]) -> str:
    """Return the expression `node` as text, with each name in `substitutions` replaced by its number."""
    return _format_node(node, substitutions)[0]


def _format_node(node: Node, substitutions: Mapping[str, str]) -> tuple[str, int]:
    """Return the text of `node`, and the precedence of its outermost operator."""

    def format_operand(operand: Node, min_precedence: int) -> str:
        """Return the text of `operand`, in parentheses if its precedence is below `min_precedence`."""
        text, precedence = _format_node(operand, substitutions)
        return text if precedence >= min_precedence else f"({text})"

    match node:
        case Number(value):
            text = "pi" if value == np.pi else f"{value:.15g}"
        case Name(name):
            text = substitutions.get(name, quote_name(name))
        case Call(np.negative, (operand,)):
            text = format_operand(operand, PRODUCT)
            if re.match(r"0($|[*/])", text):  # a zero, or a multiple of it, has no sign
                return text, PRODUCT
            return text[1:] if text.startswith("-") else f"-{text}", PRODUCT
        case Call(np.logical_and, (chain, Call(comparison, (_, last)))):  # as in a < x < b
            symbol = BINARY_OPERATORS[comparison][0]
            return format_operand(chain, COMPARISON) + symbol + format_operand(last, SUM), COMPARISON
        case Call(function, (left, right)) if function in BINARY_OPERATORS:
            symbol, precedence = BINARY_OPERATORS[function]
            left_text = format_operand(left, precedence + (precedence in (POWER, COMPARISON)))
            right_text = format_operand(right, precedence + 1)
            if right_text.startswith("-") and precedence == SUM:
                symbol, right_text = " - " if function is np.add else " + ", right_text[1:]
            elif right_text.startswith("-") and precedence == PRODUCT:
                right_text = f"({right_text})"
            return f"{left_text}{symbol}{right_text}", precedence
        case Call(function, arguments):
            argument_list = ", ".join(format_operand(argument, COMPARISON) for argument in arguments)
            text = f"{_get_function_name(function)}({argument_list})"
    return text, NEGATION if text.startswith("-") else ATOM


def _get_function_name(function: Callable[..., Any]) -> str:
    """Return the name of `function` in formulas."""
    return next((name for name, candidate in FUNCTIONS.items() if candidate is function), function.__name__)


def _format_linear_combination(coefficients: list[str], terms: list[str]) -> str:
    """Return the sum of `coefficients` times `terms`, plus the last coefficient, which is the constant."""
    first, *others = [*map("{}*{}".format, coefficients[:-1], terms, strict=True), coefficients[-1]]
    return first + "".join(f" - {part[1:]}" if part.startswith("-") else f" + {part}" for part in others)


def _format_parameters(problem: Problem, theta: Array) -> list[str]:
    """Return the user's parameters with the fewest digits, from 6, that reproduce the predictions.

    More are needed if large terms cancel, as in a polynomial of the calendar year. A coefficient of a linear
    model that is rounding noise is written as 0.
    """
    values = problem.space.to_user(theta)[:, 0]
    with np.errstate(all="ignore"):
        exact = problem.geometry.compute_signatures(theta)
        is_noise = _find_noise_coefficients(problem, theta, values)
        for digits in range(MIN_DIGITS, MAX_DIGITS + 1):
            texts = [f"{value + 0.0:.{digits}g}" for value in np.where(is_noise, 0, values)]
            shift = problem.space.from_user_matrix @ (np.array(texts, dtype=float) - values)[:, None]
            effect = np.abs(problem.geometry.compute_signatures(theta + shift) - exact).max()
            if (
                effect <= MAX_ROUNDING_EFFECT * max(problem.target_scale, np.ptp(exact))
                or not np.isfinite(exact).all()
            ):
                break
    fixed = problem.space.fixed
    return [
        f"{fixed[name] + 0.0:.15g}" if name in fixed else text
        for name, text in zip(problem.space.names, texts, strict=True)
    ]


def _find_noise_coefficients(problem: Problem, theta: Array, values: Array) -> Mask:
    """Return which of `values`, the user's parameters at `theta`, change no prediction beyond rounding error.

    Only a small linear problem is tested. The test needs every row, since a term may be nonzero in just one.
    """
    if not problem.is_linear or len(problem.y) * len(values) > MAX_NOISE_TEST_SIZE:
        return np.zeros(len(values), bool)
    zeroed = theta - problem.space.from_user_matrix * values  # column i lacks parameter i
    effects = np.abs(problem.predict(problem.x, zeroed) - problem.predict(problem.x, theta)).max(axis=0)
    return effects <= MAX_NOISE_EFFECT * problem.target_scale
