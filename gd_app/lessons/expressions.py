"""The expressions and placeholders of a lesson file.

An expression is parsed into a syntax tree and interpreted here. Its names resolve only through a `Scope`, so it
cannot reach any Python object or attribute.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from string import Formatter
from typing import Any, Self

from gd_app.formatting.units import Quantity, format_number, format_percent
from gd_core import InputError

MAX_EXPRESSION_LENGTH = 300  # characters; this also bounds the depth of the syntax tree
FORMAT_PATTERN = re.compile(r"|[1-9]|1[0-5]|%|x|y")

ARITHMETIC_OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}
COMPARISON_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
ALLOWED_NODE_TYPES = {
    *(ast.Constant, ast.Name, ast.Load, ast.Attribute, ast.Call, ast.BinOp, ast.UnaryOp),
    *(ast.Compare, ast.BoolOp, ast.And, ast.Or, *ARITHMETIC_OPERATORS, *COMPARISON_OPERATORS),
}


class UndefinedValueError(InputError):
    """A valid name has no value under the current settings, such as the period of a line."""


class Measurement(float):
    """A number in the stored units of `quantity`, which formats it."""

    quantity: Quantity

    def __new__(cls, value: float, quantity: Quantity) -> Self:
        measurement = super().__new__(cls, value)
        measurement.quantity = quantity
        return measurement


@dataclass(frozen=True)
class Scope:
    """The names that an expression can use. Each entry of `values` is called only when its name is used."""

    values: Mapping[str, Callable[[], Any]]
    functions: Mapping[str, Callable[..., Any]]

    def resolve_name(self, name: str, arguments: list[Any] | None = None) -> Any:
        """Return the value `name` or, if `arguments` is not None, the result of the function `name`."""
        entries = self.values if arguments is None else self.functions
        if name in entries:
            value = entries[name](*arguments or ())
            if value is None:
                raise UndefinedValueError(f"“{name}” has no value with these settings.")
            return value
        if name in self.functions:
            raise InputError(f"“{name}” is a function, so it needs an argument, as in {name}(1).")
        raise InputError(describe_unknown_name(name, "value" if arguments is None else "function", entries))


def describe_unknown_name(name: str, noun: str, known_names: Collection[str]) -> str:
    """Return the message that there is no `noun` called `name`, with the closest of `known_names` or all of them."""
    closest = get_close_matches(name, known_names, n=1)
    hint = f"Did you mean “{closest[0]}”?" if closest else f"The {noun}s are {', '.join(known_names)}."
    return f"There is no {noun} “{name[:60]}”. {hint}"


class Expression:
    """A number, text or condition that is computed from named values. Raises InputError if `text` is invalid."""

    def __init__(self, text: str) -> None:
        """Parse `text`. Raise InputError if it is too long, malformed or uses syntax that is not allowed."""
        self.text = " ".join(text.split())
        if len(self.text) > MAX_EXPRESSION_LENGTH:
            raise InputError(f"An expression has at most {MAX_EXPRESSION_LENGTH} characters.")
        try:
            self._tree = ast.parse(self.text.replace("^", "**"), mode="eval").body
        except SyntaxError, ValueError:
            raise InputError(f"“{self.text}” is not a valid expression.") from None
        for node in ast.walk(self._tree):
            if type(node) not in ALLOWED_NODE_TYPES or (
                isinstance(node, ast.Constant) and type(node.value) not in (int, float, str)
            ):
                raise InputError(
                    f"“{self.text}” is not a valid expression. Use names, numbers, + - * / ^, comparisons, "
                    "“and” and “or”."
                )

    def compute_value(self, scope: Scope, result_types: tuple[type, ...], description: str) -> Any:
        """Return the value in `scope`. Raises InputError, with `description`, unless it is one of `result_types`."""
        try:
            value = _evaluate_node(self._tree, scope)
        except InputError:
            raise
        except ArithmeticError, ValueError:
            raise UndefinedValueError(f"“{self.text}” has no value with these settings.") from None
        except TypeError:
            raise InputError(
                f"“{self.text}” has an argument of the wrong type, or the wrong count."
            ) from None
        if not isinstance(value, result_types) or (isinstance(value, bool) and bool not in result_types):
            raise InputError(f"“{self.text}” is not {description}.")
        return value

    def is_true(self, scope: Scope) -> bool:
        """Return whether this condition holds in `scope`. A comparison with an undefined value is false."""
        return self.compute_value(scope, (bool,), "a condition, such as w > 0")


def _evaluate_node(node: ast.AST, scope: Scope) -> Any:
    """Return the value of `node`. Raises TypeError for operands of the wrong type."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name() | ast.Attribute():
            return _resolve_reference(node, scope)
        case ast.Call(function, arguments):
            return _resolve_reference(function, scope, [_evaluate_node(item, scope) for item in arguments])
        case ast.BinOp(left, operation, right):
            return ARITHMETIC_OPERATORS[type(operation)](
                _evaluate_number(left, scope), _evaluate_number(right, scope)
            )
        case ast.UnaryOp(operation, operand):
            return ARITHMETIC_OPERATORS[type(operation)](_evaluate_number(operand, scope))
        case ast.BoolOp(operation, operands):
            values = [_evaluate_node(operand, scope) for operand in operands]
            if all(isinstance(value, bool) for value in values):
                return all(values) if isinstance(operation, ast.And) else any(values)
        case ast.Compare(left, operations, others):
            try:
                pairs = pairwise([_evaluate_node(operand, scope) for operand in (left, *others)])
            except UndefinedValueError:
                return False
            return all(
                COMPARISON_OPERATORS[type(operation)](*pair)
                for operation, pair in zip(operations, pairs, strict=True)
            )
    raise TypeError


def _evaluate_number(node: ast.AST, scope: Scope) -> float:
    """Return the value of `node` as a float. Raises TypeError if it is not a number."""
    if not isinstance(value := _evaluate_node(node, scope), int | float):
        raise TypeError
    return float(value)


def _resolve_reference(node: ast.AST, scope: Scope, arguments: list[Any] | None = None) -> Any:
    """Return the value of the plain or dotted name `node`, which is called with `arguments` unless that is None."""
    if isinstance(node, ast.Name):
        return scope.resolve_name(node.id, arguments)
    if isinstance(node, ast.Attribute) and isinstance(owner := _evaluate_node(node.value, scope), Scope):
        return owner.resolve_name(node.attr, arguments)
    raise InputError(f"“{ast.unparse(node)}” does not name a value or a function.")


class Template:
    """Text with placeholders such as {loss} or {w:3}. Raises InputError if `text` has an invalid one."""

    def __init__(self, text: str) -> None:
        """Split `text` into literal parts and placeholders, and parse each placeholder's expression and format."""
        try:
            segments = list(Formatter().parse(text))
        except ValueError:
            raise InputError("It has a malformed placeholder. Write {{ or }} for a literal brace.") from None
        self._segments: list[tuple[str, Expression | None, str]] = []
        for literal, source, format_code, conversion in segments:
            if conversion or not FORMAT_PATTERN.fullmatch(format_code or ""):
                raise InputError(f"The format of {{{source}}} must be a digit count from 1 to 15, %, x or y.")
            self._segments.append(
                (literal, None if source is None else Expression(source), format_code or "")
            )

    def render_text(self, scope: Scope, quantities: Mapping[str, Quantity]) -> str:
        """Return the text with the values in `scope`. `quantities` has the units of the formats x and y."""
        parts = []
        for literal, expression, format_code in self._segments:
            parts.append(literal)
            if expression:
                value = expression.compute_value(scope, (int, float, str), "a number or a text")
                parts.append(_format_value(value, format_code, quantities))
        return "".join(parts)


def _format_value(value: float | str, format_code: str, quantities: Mapping[str, Quantity]) -> str:
    """Format the `value` of a placeholder whose text after the colon is `format_code`."""
    if isinstance(value, str):
        return value
    if format_code == "%":
        return format_percent(value) if 0 < value < 1 else f"{format_number(100 * value, 3)}%"
    if format_code.isdecimal():
        return format_number(value, int(format_code))
    if format_code:
        if format_code not in quantities:
            raise InputError(f"The format {format_code} needs a table.")
        return quantities[format_code].format_rounded(value)
    return value.quantity.format_rounded(value) if isinstance(value, Measurement) else format_number(value)
