"""Formatting of traced numpy expressions as Python source."""

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import numpy as np

from gd_core.formula import Tracer, erf

# The symbol and the precedence of each binary operator.
OPERATORS: dict[Callable[..., Any], tuple[str, int]] = {
    np.less: (" < ", 0), np.less_equal: (" <= ", 0), np.greater: (" > ", 0), np.greater_equal: (" >= ", 0),
    np.add: (" + ", 1), np.subtract: (" - ", 1),
    np.multiply: (" * ", 2), np.divide: (" / ", 2), np.floor_divide: (" // ", 2), np.power: ("**", 4),
}  # fmt: skip
UNARY_MINUS_PRECEDENCE, CALL_PRECEDENCE = 3, 5
ERF_SOURCE = "np.vectorize(math.erf)"  # numpy has no erf


def make_symbol(name: str) -> Any:
    """Return a symbolic variable `name` that records numpy operations, typed as Any to replace an array."""
    return Tracer(name)


def format_expression(
    expression: Any, variables: Mapping[int, str] | None = None, min_precedence: int = 0
) -> str:
    """Return the source of `expression`, a tracer or a constant.

    `variables` maps the id of a subexpression to a variable that already holds it. The result is
    parenthesized if its precedence is below `min_precedence`.
    """
    variables = variables or {}
    if not isinstance(expression, Tracer):
        text = "np.pi" if expression is np.pi else repr(np.asarray(expression).item())
        return f"({text})" if text.startswith("-") and min_precedence > UNARY_MINUS_PRECEDENCE else text
    if id(expression) in variables or isinstance(expression.operation, str):
        return variables.get(id(expression)) or str(expression.operation)
    if expression.operation is np.power and format_expression(expression.arguments[1]) == "1":
        return format_expression(expression.arguments[0], variables, min_precedence)
    if expression.operation in OPERATORS:
        symbol, precedence = OPERATORS[expression.operation]
        left, right = expression.arguments
        text = (
            format_expression(left, variables, precedence + (precedence in (0, 4)))
            + symbol
            + format_expression(right, variables, precedence + 1)
        )
    elif expression.operation is np.negative:
        text, precedence = (
            "-" + format_expression(expression.arguments[0], variables, UNARY_MINUS_PRECEDENCE + 1),
            UNARY_MINUS_PRECEDENCE,
        )
    else:
        module = "np.linalg" if hasattr(np.linalg, expression.operation.__name__) else "np"
        module = "np" if hasattr(np, expression.operation.__name__) else module
        arguments = [format_expression(argument, variables) for argument in expression.arguments]
        arguments += [
            f"{name}={format_expression(value, variables)}" for name, value in expression.keywords.items()
        ]
        function = ERF_SOURCE if expression.operation is erf else f"{module}.{expression.operation.__name__}"
        text, precedence = f"{function}({', '.join(arguments)})", CALL_PRECEDENCE
    return f"({text})" if precedence < min_precedence else text


def iter_subexpressions(expression: Any, skipped_ids: Container[int] = ()) -> Iterator[Tracer]:
    """Yield each node of the symbolic `expression`, skipping the subtrees whose id is in `skipped_ids`."""
    if isinstance(expression, Tracer) and id(expression) not in skipped_ids:
        yield expression
        for argument in (*expression.arguments, *expression.keywords.values()):
            yield from iter_subexpressions(argument, skipped_ids)


def iter_variable_names(expression: Any, variables: Mapping[int, str]) -> Iterator[str]:
    """Yield the names that `expression` reads, skipping subexpressions whose id is in `variables`."""
    for node in iter_subexpressions(expression, variables):
        if isinstance(node.operation, str):
            yield node.operation
