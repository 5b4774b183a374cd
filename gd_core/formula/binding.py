"""Name binding: which names in a formula are inputs, which are parameters, and which is the target."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gd_core.arrays import Array
from gd_core.formula.parsing import Formula, replace_names
from gd_core.formula.tree import Call, Name, compute_degree, list_names, split_terms
from gd_core.validation import InputError

MAX_PARAMETERS = 20
POSITIONAL_NAME = re.compile(r"x([1-9]\d*)?")
DEFAULT_TARGET_NAMES = ("y", "ŷ", "Y")
FALLBACK_INPUT_NAMES = ("t", "X")  # each denotes the only input, in a formula that names no input
NAME_WITH_UNIT = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]")

# The transforms of y that are allowed on the left of the = sign, and their inverses.
INVERSES: dict[Callable[..., Any], Callable[[Array], Array]] = {
    np.log: np.exp,
    np.log2: np.exp2,
    np.log10: partial(np.power, 10.0),
}


class Binding(NamedTuple):
    """The role of each name in a formula."""

    inputs: dict[str, int]  # the column index in x of each input name
    parameters: tuple[str, ...]
    logarithm: Callable[[Array], Array] | None  # the transform of y, if the left side has one


def get_name_spellings(name: str) -> tuple[str, str]:
    """Return the two spellings of a column in a formula: verbatim, and with _ for spaces and punctuation.

    The verbatim name needs backticks unless it is an identifier.
    """
    return name, re.sub(r"\W+", "_", name).strip("_")


def split_unit(name: str) -> tuple[str, str]:
    """Split a column name such as "Time (s)" into "Time" and "s". The unit is "" if there is none in brackets."""
    match = NAME_WITH_UNIT.fullmatch(name)
    return (match[1], match[2].strip()) if match else (name, "")


def select_columns(
    formula: Formula, column_names: Sequence[str], x_names: Sequence[str], y_name: str | None
) -> tuple[list[str], str | None]:
    """Return `x_names` followed by the other columns that `formula` names as inputs, and the target's name.

    `column_names` lists the table's available columns. If `y_name` is None, the left side chooses the target.
    """
    unitless_columns = _index_unitless_spellings(column_names)
    if y_name is None:
        columns = unitless_columns | _index_spellings(column_names)
        targets = [formula.function_name, *(list_names(formula.left) if formula.left else ())]
        y_name = next((column_names[columns[name]] for name in targets if name in columns), None)
    named = [column_names[index] for index in _find_named_columns(formula, column_names).values()]
    if not (named or x_names or _list_positional_names(formula, column_names)):
        # Of several such names, as in exp(-t/T), one may be a parameter.
        indices = {unitless_columns[name] for name in list_names(formula.right) if name in unitless_columns}
        named = [column_names[indices.pop()]] if len(indices) == 1 else []
    added = [name for name in dict.fromkeys(named) if name != y_name and name not in x_names]
    if added and not x_names and (positional := _list_positional_names(formula, column_names)):
        raise InputError(
            f"The formula names the column {added[0]}, so {positional[0]} is ambiguous. "
            f"Write a column name in place of {positional[0]}."
        )
    return [*x_names, *added], y_name


def bind_names(formula: Formula, column_count: int, names: Sequence[str], y_name: str = "") -> Binding:
    """Return the role of each name in `formula`, for `column_count` inputs `names` and the target `y_name`.

    A name that matches a column is an input, and any other is a parameter. Raise `InputError` if a name is
    ambiguous, the target is on the right side, or there is no input, no parameter or too many parameters.
    """
    inputs = _bind_inputs(formula, column_count, names)
    parameters = tuple(name for name in list_names(formula.right) if name not in inputs)
    input_names = [get_name_spellings(name)[1] for name in names] or list_placeholders(column_count)
    if "x" in parameters and column_count > 1:
        raise InputError(
            f"x is ambiguous: there are {column_count} inputs. Write their names: {', '.join(input_names)}."
        )
    target_names = {"y", *_find_named_columns(formula, [y_name], other_columns=names)}
    if conflicts := target_names.intersection(parameters):
        raise InputError(
            f"{min(conflicts)} is the column to predict, so it is not allowed on the right side."
        )
    _check_missing_operators(formula, inputs, [*input_names, *list_placeholders(column_count), *inputs])
    if not inputs:
        raise InputError(f"The formula uses no input. The inputs are: {', '.join(input_names)}.")
    if len(set(inputs.values())) < len(inputs):
        raise InputError(f"Two of {', '.join(inputs)} name the same column. Give the parameter another name.")
    logarithm = _bind_left_side(formula, names, y_name)
    if not parameters:
        raise InputError("The formula has no parameter to fit. Put a name, such as a, in place of a number.")
    if len(parameters) > MAX_PARAMETERS:
        raise InputError(f"The formula has {len(parameters)} parameters, and the limit is {MAX_PARAMETERS}.")
    return Binding(inputs, parameters, logarithm)


def list_placeholders(column_count: int) -> list[str]:
    """Return the positional name of each input: x if there is one, and otherwise x1, x2…"""
    return ["x"] if column_count == 1 else [f"x{index + 1}" for index in range(column_count)]


def convert_to_positional(formula: Formula, names: Sequence[str], y_name: str) -> str:
    """Return the text of `formula` with x, x1, x2… for the inputs `names`, and y for the target `y_name`.

    The result contains no column name, so a link can hold it.
    """
    placeholders = list_placeholders(len(names))
    inputs = bind_names(formula, len(names), names, y_name).inputs
    replacements = {name: placeholders[index] for name, index in inputs.items()}
    if formula.function_name:
        return "y = " + replace_names(formula.text[formula.right_offset :].strip(), replacements)
    targets = list_names(formula.left) if formula.left else ()
    return replace_names(formula.text, replacements | dict.fromkeys(targets, "y"))


def _index_spellings(column_names: Sequence[str]) -> dict[str, int]:
    """Map each spelling of a column to its index in `column_names`. A verbatim name takes precedence."""
    normalized = {get_name_spellings(name)[1]: index for index, name in enumerate(column_names)}
    return normalized | {name: index for index, name in enumerate(column_names)}


def _index_unitless_spellings(column_names: Sequence[str]) -> dict[str, int]:
    """Map each spelling of a column without its unit to its index, unless two columns have that spelling."""
    names = [split_unit(name)[0] for name in column_names]
    spellings = [
        (spelling, index) for index, name in enumerate(names) for spelling in {*get_name_spellings(name)}
    ]
    counts = Counter(spelling for spelling, _ in spellings)
    return {spelling: index for spelling, index in spellings if counts[spelling] == 1}


def _list_positional_names(formula: Formula, column_names: Sequence[str]) -> list[str]:
    """Return the names x, x1, x2… on the right side of `formula` that are not among `column_names`."""
    columns = _index_spellings(column_names)
    return [
        name for name in list_names(formula.right) if POSITIONAL_NAME.fullmatch(name) and name not in columns
    ]


def _find_named_columns(
    formula: Formula, column_names: Sequence[str], other_columns: Sequence[str] = ()
) -> dict[str, int]:
    """Map each name on the right side of `formula` that denotes one of `column_names` to its index.

    If the formula refers to inputs by position, a one-letter name is a parameter even if a column has that
    name, so that a*x + b means the same for every table. `other_columns` lists the table's remaining columns.
    """
    columns = _index_spellings(column_names)
    is_positional = bool(_list_positional_names(formula, other_columns or column_names))
    return {
        name: columns[name]
        for name in list_names(formula.right)
        if name in columns and (len(name) > 1 or not is_positional)
    }


def _bind_inputs(formula: Formula, column_count: int, names: Sequence[str]) -> dict[str, int]:
    """Map each input name on the right side of `formula` to its column index, in order of first appearance."""
    used_names = list_names(formula.right)
    columns = {f"x{index + 1}": index for index in range(column_count)} | _find_named_columns(formula, names)
    unnamed = set(range(column_count)) - {columns[name] for name in used_names if name in columns}
    if column_count == 1 or len(unnamed) == 1:  # x is the only input that has no other name
        columns.setdefault("x", min(unnamed, default=0))
    if len(unnamed) == column_count and not ("x" in used_names and "x" in columns):
        if len(formula.arguments) >= column_count:  # as in T(t) = …
            columns |= {name: index for index, name in enumerate(formula.arguments[:column_count])}
        elif column_count == 1 and not _find_products(formula, used_names, ["x", *names]):
            columns |= dict.fromkeys(FALLBACK_INPUT_NAMES, 0)
    unnamed -= {columns[name] for name in used_names if name in columns}
    unitless_columns = {
        name: index for name, index in _index_unitless_spellings(names).items() if index in unnamed
    }
    if not _list_positional_names(formula, names):
        columns = unitless_columns | columns
    return {name: columns[name] for name in used_names if name in columns}


def _find_products(formula: Formula, candidates: Collection[str], inputs: Sequence[str]) -> dict[str, str]:
    """Map each unquoted name in `candidates` that is a coefficient joined to an input, as bx, to its product, b*x."""
    pattern = re.compile(rf"([^\W\d_]\d*)({'|'.join(map(re.escape, inputs))})")
    return {
        name: f"{match[1]}*{match[2]}"
        for name in candidates
        if f"`{name}`" not in formula.text and (match := pattern.fullmatch(name))
    }


def _check_missing_operators(formula: Formula, inputs: Mapping[str, int], input_names: Sequence[str]) -> None:
    """Raise `InputError` if a name such as bx is probably the product of a coefficient and one of `input_names`.

    That is so if the name occurs only in terms without `inputs`, and those terms are more than one intercept.
    As a parameter it would then be redundant, as ax is in ax^2 + b*x + c.
    """
    terms = [term for _, term in split_terms(formula.right)]
    constant_terms = [term for term in terms if list_names(term) and not compute_degree(term, inputs)]
    if inputs and len(constant_terms) == 1 and isinstance(constant_terms[0], Name):
        return
    in_input_terms = {name for term in terms if compute_degree(term, inputs) for name in list_names(term)}
    candidates = [name for name in list_names(formula.right) if name not in in_input_terms]
    if products := _find_products(formula, candidates, [*input_names, *([] if inputs else ["t"])]):
        raise InputError(
            f"{', '.join(products)}: did you mean {', '.join(products.values())}? Multiplication needs a *. "
            f"For a parameter with that name, write `{next(iter(products))}` in backticks."
        )


def _bind_left_side(formula: Formula, names: Sequence[str], y_name: str) -> Callable[[Array], Array] | None:
    """Validate the left side of `formula`, and return the logarithm that it applies to y, if any.

    `names` lists the inputs. If `y_name` is empty, any name that is not otherwise in use denotes the target.
    """
    left, logarithm = formula.left, None
    if left is None:
        return None
    if isinstance(left, Call) and left.function in INVERSES:
        logarithm, left = left.function, left.arguments[0]
    if not isinstance(left, Name):
        raise InputError("The left of the = sign must be y, or a logarithm of it, such as log(y).")
    is_input = left.name in _index_spellings(names) and not _list_positional_names(formula, names)
    target_names = (*DEFAULT_TARGET_NAMES, *get_name_spellings(y_name), *_index_unitless_spellings([y_name]))
    is_target = not y_name or left.name in target_names
    if is_input or not is_target or left.name in list_names(formula.right):
        raise InputError(
            f"{left.name}, on the left of the = sign, is not the column to predict. Write y there."
        )
    return logarithm
