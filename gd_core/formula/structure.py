"""Structural analysis and rewriting of expression trees."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from gd_core.formula.autodiff import sigmoid
from gd_core.formula.special import erf
from gd_core.formula.tree import COMPARISONS, Call, Name, Node, Number, compute_degree, iter_nodes

SMOOTH_FUNCTIONS = {
    np.add, np.subtract, np.negative, np.multiply, np.divide, np.exp, np.log, np.log2, np.log10,
    np.sin, np.cos, np.tan, np.tanh, np.arctan, np.sinh, np.cosh, erf, sigmoid,
}  # fmt: skip


def substitute_names(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Return a copy of `node` in which each name in `replacements` is replaced by its subtree."""
    if isinstance(node, Call):
        return Call(node.function, tuple(substitute_names(child, replacements) for child in node.arguments))
    return replacements.get(node.name, node) if isinstance(node, Name) else node


def iter_input_expressions(
    node: Node, inputs: Collection[str], parameters: Collection[str]
) -> Iterator[Node]:
    """Yield the largest subtrees that depend on `inputs` and on no parameter, such as 2*pi*x in 2*pi*x/T."""
    if compute_degree(node, inputs) and not compute_degree(node, parameters):
        yield node
    elif isinstance(node, Call):
        for child in node.arguments:
            yield from iter_input_expressions(child, inputs, parameters)


def find_subtracted_constants(tree: Node, name: str) -> list[float]:
    """Return each distinct number that `tree` subtracts from `name`, such as 2015 in k*(x - 2015)."""
    constants = []
    for node in iter_nodes(tree):
        match node:
            case Call(np.subtract, (Name(minuend), Number(constant))) if minuend == name:
                constants.append(constant)
    return list(dict.fromkeys(constants))


def is_differentiable(node: Node, parameters: Collection[str]) -> bool:
    """Return whether `node` is known to be differentiable in `parameters` wherever it is finite."""
    if not isinstance(node, Call) or not compute_degree(node, parameters):
        return True
    match node:
        case Call(np.power, (_, Number(exponent))):
            is_smooth = exponent.is_integer()
        case Call(np.power, (base, _)):
            is_smooth = not compute_degree(base, parameters)
        case Call(np.where, (condition, _, _)):
            is_smooth = not compute_degree(condition, parameters)
        case _:
            is_smooth = node.function in SMOOTH_FUNCTIONS
    return is_smooth and all(is_differentiable(child, parameters) for child in node.arguments)


def has_kinks(tree: Node, parameters: Collection[str]) -> bool:
    """Return whether one of `parameters` is inside abs, min or max, where its derivative may jump."""
    return any(
        isinstance(node, Call)
        and node.function in (np.absolute, np.minimum, np.maximum)
        and compute_degree(node, parameters)
        for node in iter_nodes(tree)
    )


def is_piecewise_constant(node: Node, name: str) -> bool:
    """Return whether every occurrence of `name` in `node` is inside a comparison or a sign."""
    if not isinstance(node, Call):
        return node != Name(name)
    return node.function in (*COMPARISONS, np.sign) or all(
        is_piecewise_constant(child, name) for child in node.arguments
    )


def find_thresholds(tree: Node, parameters: Collection[str]) -> list[Node]:
    """Return the expressions in `parameters` at whose zeros `tree` may jump, such as x - k for x < k."""
    thresholds: list[Node] = []
    for node in iter_nodes(tree):
        if isinstance(node, Call) and node.function in COMPARISONS:
            thresholds.append(Call(np.subtract, node.arguments))
        elif isinstance(node, Call) and node.function is np.sign:
            thresholds.append(node.arguments[0])
    return [node for node in dict.fromkeys(thresholds) if compute_degree(node, parameters)]


def compute_angle_period(tree: Node, angle: Node) -> float:
    """Return the period of `tree` as a function of `angle`: π for cos(angle)^2, and 2π for cos(angle)."""
    return np.pi if _compute_half_turn_factor(tree, angle) == 1 else 2 * np.pi


def _compute_half_turn_factor(node: Node, angle: Node) -> int:
    """Return the factor, 1 or -1, by which `node` changes when `angle` increases by π, or 0 if there is none."""
    if not isinstance(node, Call):
        return 1
    if node.function in (np.sin, np.cos) and node.arguments[0] == angle:
        return -1
    factors = [_compute_half_turn_factor(child, angle) for child in node.arguments]
    match node:
        case Call(np.multiply | np.divide | np.negative):
            return int(np.prod(factors))
        case Call(np.add | np.subtract):
            return factors[0] if len(set(factors)) == 1 else 0
        case Call(np.absolute):
            return abs(factors[0])
        case Call(np.power, (_, Number(exponent))) if exponent % 2 == 0:
            return abs(factors[0])
    return int(set(factors) == {1})
