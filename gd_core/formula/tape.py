"""Tracing of numpy operations to a tape, which can be evaluated repeatedly with little Python overhead.

A formula's derivative takes the same numpy operations at every step. On a small dataset, deriving them from the
expression tree takes longer than executing them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gd_core.formula.autodiff import Dual


@dataclass(eq=False)
class Tracer(NDArrayOperatorsMixin):
    """A symbolic array: a variable name, or a numpy function applied to other tracers and constants.

    An operation that cannot be traced raises TypeError or AttributeError.
    """

    operation: str | Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **keywords: Any) -> Any:
        """Record the numpy ufunc `function` on `arguments` as a new `Tracer`. A factor or exponent of 1 is omitted."""
        if method != "__call__" or keywords or any(isinstance(argument, Dual) for argument in arguments):
            return NotImplemented
        is_one = [isinstance(argument, float) and argument == 1 for argument in arguments]
        if (function is np.multiply and any(is_one)) or (function is np.power and is_one[1]):
            return self
        return Tracer(function, arguments)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        """Record a call of a numpy function, such as `np.where`, as a new `Tracer`."""
        if any(isinstance(argument, Dual) for argument in arguments):
            return NotImplemented
        return Tracer(function, tuple(arguments), keywords)

    def __bool__(self) -> NoReturn:
        """Raise TypeError, because a symbolic value cannot decide an `if`."""
        raise TypeError("A Tracer has no truth value, so a branch on it cannot be traced.")


class Tape:
    """The operations that compute the tracers in `results` from the variables in `names`.

    Every variable, constant and intermediate value has a slot, which is its index in `values`.
    """

    def __init__(self, names: Sequence[str], results: Mapping[Any, Any]) -> None:
        """Flatten the symbolic expressions `results` over the variables `names` into a list of numpy operations."""
        self.slots: dict[Any, int] = {name: slot for slot, name in enumerate(names)}
        self.values: list[Any] = [None for _ in names]
        self.operations: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        seen: dict[int, int] = {}
        self.results = {key: self._record_node(result, seen) for key, result in results.items()}

        # Each value is released after its last use, so that the live values stay in the CPU cache.
        last_use = {
            argument: i for i, (_, _, arguments) in enumerate(self.operations) for argument in arguments
        }
        self.expired_slots: list[list[int]] = [[] for _ in self.operations]
        for slot in last_use.keys() - self.results.values():
            self.expired_slots[last_use[slot]].append(slot)

    def evaluate_tape(self, inputs: Sequence[Any]) -> dict[Any, Any]:
        """Run the recorded numpy operations on `inputs`, the variables' values, and return the results by key."""
        values = [*inputs, *self.values[len(inputs) :]]
        for (slot, function, arguments), expired in zip(self.operations, self.expired_slots, strict=True):
            values[slot] = function(*map(values.__getitem__, arguments))
            for expired_slot in expired:
                values[expired_slot] = None
        return {key: values[slot] for key, slot in self.results.items()}

    def _record_node(self, node: Any, seen: dict[int, int]) -> int:
        """Record the operations that compute `node`, and return its slot. Common subexpressions share a slot.

        `seen` maps the id of each tracer already visited to its slot.
        """
        if not isinstance(node, Tracer):
            return self._allocate_slot(float(node), np.float64(node))
        if isinstance(node.operation, str):
            return self.slots[node.operation]
        if id(node) not in seen:
            operation = (
                node.operation,
                tuple(self._record_node(argument, seen) for argument in node.arguments),
            )
            if operation not in self.slots:
                self.operations.append((self._allocate_slot(operation), *operation))
            seen[id(node)] = self.slots[operation]
        return seen[id(node)]

    def _allocate_slot(self, key: Any, value: Any = None) -> int:
        """Return the index in `self.values` of the constant or operation `key`, appending `value` if `key` is new."""
        if key not in self.slots:
            self.slots[key] = len(self.values)
            self.values.append(value)
        return self.slots[key]
