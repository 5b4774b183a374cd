"""Forward-mode automatic differentiation.

A `Dual` carries a value and its derivative with respect to each parameter. numpy dispatches every operation on
one to `__array_ufunc__`, which applies the chain rule. The derivative rules are themselves numpy operations, so
a `Dual` whose value is a `Dual` gives second derivatives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gd_core import losses
from gd_core.formula.special import compute_erf_derivative, erf
from gd_core.formula.tree import COMPARISONS

ONE = 1.0


def sigmoid(z: Any) -> Any:
    """Return the logistic function of `z`. A `Dual` applies one derivative rule, not one for each operation."""
    return z.__array_ufunc__(sigmoid, "__call__", z) if isinstance(z, Dual) else losses.sigmoid(z)


# For each function, its derivative with respect to each argument, given the arguments and the result.
DERIVATIVE_RULES: dict[Callable[..., Any], tuple[Callable[..., Any], ...]] = {
    np.add: (lambda a, b, out: ONE, lambda a, b, out: ONE),
    np.subtract: (lambda a, b, out: ONE, lambda a, b, out: -1.0),
    np.multiply: (lambda a, b, out: b, lambda a, b, out: a),
    np.divide: (lambda a, b, out: np.divide(1.0, b), lambda a, b, out: -out / b),
    np.power: (lambda a, b, out: b * np.power(a, b - 1.0), lambda a, b, out: out * np.log(a)),
    np.negative: (lambda a, out: -1.0,),
    np.positive: (lambda a, out: ONE,),
    np.square: (lambda a, out: 2.0 * a,),
    np.sqrt: (lambda a, out: 0.5 / out,),
    np.exp: (lambda a, out: out,),
    np.log: (lambda a, out: 1.0 / a,),
    np.log2: (lambda a, out: np.log2(np.e) / a,),
    np.log10: (lambda a, out: np.log10(np.e) / a,),
    np.sin: (lambda a, out: np.cos(a),),
    np.cos: (lambda a, out: -np.sin(a),),
    np.tan: (lambda a, out: 1.0 + out * out,),
    np.tanh: (lambda a, out: 1.0 - out * out,),
    sigmoid: (lambda a, out: out * (1.0 - out),),
    np.arctan: (lambda a, out: 1.0 / (1.0 + a * a),),
    np.arcsin: (lambda a, out: 1.0 / np.sqrt(1.0 - a * a),),
    np.arccos: (lambda a, out: -1.0 / np.sqrt(1.0 - a * a),),
    np.sinh: (lambda a, out: np.cosh(a),),
    np.cosh: (lambda a, out: np.sinh(a),),
    erf: (lambda a, out: compute_erf_derivative(a),),
    np.absolute: (lambda a, out: np.sign(a),),
    np.minimum: (lambda a, b, out: (1 - np.sign(a - b)) / 2, lambda a, b, out: (1 + np.sign(a - b)) / 2),
    np.maximum: (lambda a, b, out: (1 + np.sign(a - b)) / 2, lambda a, b, out: (1 - np.sign(a - b)) / 2),
    # These are piecewise constant.
    np.sign: (lambda a, out: 0.0,),
    **dict.fromkeys((*COMPARISONS, np.logical_and), (lambda a, b, out: 0.0,) * 2),
}


@dataclass(eq=False)
class Dual(NDArrayOperatorsMixin):
    """A dual number: a value and its partial derivatives."""

    value: Any
    partials: dict[int, Any]  # by parameter index; zero derivatives are omitted

    def __array_ufunc__(
        self, function: Callable[..., Any], method: str, *arguments: Any, **options: Any
    ) -> Any:
        """Apply the numpy ufunc `function` to `arguments`, and return a `Dual` with chain-rule partials."""
        if function not in DERIVATIVE_RULES or method != "__call__" or options:
            return NotImplemented
        values = list(map(get_value, arguments))
        result = function(*values)
        partials: dict[int, Any] = {}
        for argument, rule in zip(arguments, DERIVATIVE_RULES[function], strict=True):
            if isinstance(argument, Dual):
                outer = rule(*values, result)
                for parameter, inner in argument.partials.items():
                    term = _multiply_factors(outer, inner)  # the chain rule
                    partials[parameter] = partials[parameter] + term if parameter in partials else term
        return Dual(result, partials)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        """Differentiate `np.where` by selecting the partials, since the unselected branch may be NaN."""
        if function is not np.where:
            return NotImplemented
        condition, *branches = map(get_value, arguments)
        in_condition, if_true, if_false = map(get_partials, arguments)
        partials = {
            index: np.where(condition, if_true.get(index, 0.0), if_false.get(index, 0.0))
            for index in if_true | if_false
        }
        return Dual(np.where(condition, *branches), dict.fromkeys(in_condition, 0.0) | partials)


def _multiply_factors(a: Any, b: Any) -> Any:
    """Return `a * b`, skipping the multiplication if either is the constant `ONE`."""
    return b if a is ONE else a if b is ONE else a * b


def make_variable(value: Any, parameter_index: int) -> Dual:
    """Return `value` as an independent variable, whose derivative for `parameter_index` is 1."""
    return Dual(value, {parameter_index: ONE})


def get_value(value: Any) -> Any:
    """Return the value of a `Dual`, or a constant unchanged."""
    return value.value if isinstance(value, Dual) else value


def get_partials(value: Any) -> dict[int, Any]:
    """Return the partial derivatives of `value` by parameter index. A constant has none."""
    return value.partials if isinstance(value, Dual) else {}
