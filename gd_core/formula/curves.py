"""Built-in models as formulas, so that they can use the search for initial values and the fit by group."""

from collections.abc import Sequence

import numpy as np

from gd_core.formula.model import FormulaModel
from gd_core.formula.parsing import MAX_CHAIN_LENGTH
from gd_core.formula.tree import Call, Name, Node
from gd_core.models import ActivationModel


def build_line_formula(input_names: Sequence[str], parameter_names: Sequence[str]) -> FormulaModel:
    """Return the linear model whose `parameter_names` are a coefficient for each input, and then the intercept.

    If an input has the name of a parameter, the inputs are named x1, x2… instead.
    """
    if set(input_names) & {*parameter_names, "level", "height"}:
        input_names = [f"x{index + 1}" for index in range(len(input_names))]
    *coefficient_names, intercept_name = parameter_names
    products = map(_build_product, coefficient_names, map(Name, input_names), strict=True)
    inputs = {name: index for index, name in enumerate(input_names)}
    return FormulaModel(_build_sum([*products, Name(intercept_name)]), inputs, tuple(parameter_names))


def convert_to_formula(model: ActivationModel, input_count: int) -> FormulaModel:
    """Return the `FormulaModel` equivalent to `model`, with its parameters in the same order."""
    indices = range(input_count)
    line = build_line_formula([f"x{i}" for i in indices], [*(f"w{i}" for i in indices), "b"])
    return add_activation(line, model)


def add_activation(line: FormulaModel, model: ActivationModel) -> FormulaModel:
    """Return level + height × activation(`line`), with the activation of `model`."""
    tree = _build_sum([Name("level"), _build_product("height", Call(model.activation, (line.tree,)))])
    return FormulaModel(tree, line.inputs, (*line.names, "level", "height"))


def _build_product(name: str, node: Node) -> Node:
    """Return the expression tree of the parameter `name` times `node`."""
    return Call(np.multiply, (Name(name), node))


def _build_sum(operands: list[Node]) -> Node:
    """Return the sum of `operands` from left to right, or in halves if it is long, to keep the tree shallow."""
    half = len(operands) // 2 if len(operands) > MAX_CHAIN_LENGTH else len(operands) - 1
    return Call(np.add, (_build_sum(operands[:half]), _build_sum(operands[half:]))) if half else operands[0]
