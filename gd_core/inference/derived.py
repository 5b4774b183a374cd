"""Derived quantities: functions of the fitted parameters, typed as formulas."""

from collections.abc import Mapping

import numpy as np

from gd_core.arrays import Array
from gd_core.formula.autodiff import Dual, get_partials, make_variable
from gd_core.formula.parsing import parse_formula
from gd_core.formula.tree import evaluate_tree, list_names
from gd_core.inference.profile import Quantity
from gd_core.validation import InputError


def parse_quantity(expression: str, parameters: Mapping[str, float]) -> Quantity:
    """Return the function that `expression` defines on the values of `parameters`, in their order.

    Raise `InputError` if it is malformed, has an unknown name or none, or is not finite at `parameters`.
    """
    tree, indices = parse_formula(expression).right, {name: i for i, name in enumerate(parameters)}
    names = list_names(tree)
    unknown_names = [name for name in names if name not in indices]
    if unknown_names or not names:
        cause = (
            f"{unknown_names[0]} in {expression} is not a parameter"
            if names
            else f"{expression} is a constant"
        )
        raise InputError(f"{cause}. The parameters are {', '.join(map(quote_name, parameters))}.")

    def evaluate_quantity(values: Array) -> tuple[float, Array]:
        """Return the expression's value at the parameters `values`, and its gradient with respect to them."""
        with np.errstate(all="ignore"):
            result = evaluate_tree(
                tree, {name: make_variable(values[indices[name]], indices[name]) for name in names}
            )
        gradient = np.zeros(len(values))
        for index, partial in get_partials(result).items():
            gradient[index] = partial
        return float(result.value if isinstance(result, Dual) else result), gradient

    if not np.isfinite(evaluate_quantity(np.array(list(parameters.values())))[0]):
        location = ", ".join(f"{name} = {parameters[name]:.6g}" for name in names)
        raise InputError(f"{expression} has no finite value at {location}.")
    return evaluate_quantity


def quote_name(name: str) -> str:
    """Return `name` as a formula spells it: in backticks unless it is an identifier."""
    return name if name.isidentifier() else f"`{name}`"
