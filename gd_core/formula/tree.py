"""Expression trees: node types, evaluation and traversal."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    """An input or a parameter."""

    name: str


@dataclass(frozen=True)
class Call:
    """A numpy function of other nodes. a + b is Call(np.add, (a, b))."""

    function: Callable[..., Any]
    arguments: tuple[Node, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The distinct names in the arguments, in order of first appearance."""
        return tuple(dict.fromkeys(name for argument in self.arguments for name in list_names(argument)))


Node = Number | Name | Call

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


def evaluate_tree(node: Node, values: Mapping[str, Any]) -> Any:
    """Evaluate `node` with `values` by name: arrays, or any type that numpy accepts, such as `Dual`."""
    if isinstance(node, Call):
        return node.function(*[evaluate_tree(argument, values) for argument in node.arguments])
    return values[node.name] if isinstance(node, Name) else node.value


def iter_nodes(node: Node) -> Iterator[Node]:
    """Yield `node` and all its descendants, in preorder."""
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from iter_nodes(argument)


def list_names(node: Node) -> tuple[str, ...]:
    """Return the distinct names in `node`, in order of first appearance."""
    return node.names if isinstance(node, Call) else (node.name,) if isinstance(node, Name) else ()


def split_terms(node: Node, sign: int = 1) -> list[tuple[int, Node]]:
    """Return the additive terms of `node` as (sign, term) pairs, where sign is 1 or -1."""
    match node:
        case Call(np.add, (left, right)):
            return split_terms(left, sign) + split_terms(right, sign)
        case Call(np.subtract, (left, right)):
            return split_terms(left, sign) + split_terms(right, -sign)
        case Call(np.negative, (inner,)):
            return split_terms(inner, -sign)
    return [(sign, node)]


def compute_degree(node: Node, names: Collection[str]) -> float:
    """Return the polynomial degree of `node` in `names` jointly: 0 if it is independent of them, 1 if linear.

    The result is infinite if one of `names` is in a denominator, a power or a function's argument.
    """
    if not isinstance(node, Call):
        return isinstance(node, Name) and node.name in names
    degrees = [compute_degree(argument, names) for argument in node.arguments]
    if node.function in (np.add, np.subtract, np.negative):
        return max(degrees)
    if node.function is np.where and not degrees[0]:
        return max(degrees)
    if node.function is np.multiply or (node.function is np.divide and not degrees[1]):
        return sum(degrees)
    return np.inf if any(degrees) else 0


def find_angles(node: Node) -> list[Node]:
    """Return the distinct arguments of the sines and cosines in `node`."""
    calls = (
        child for child in iter_nodes(node) if isinstance(child, Call) and child.function in (np.sin, np.cos)
    )
    return list(dict.fromkeys(call.arguments[0] for call in calls))
