"""User-defined formulas: parsing, expression trees and automatic differentiation."""

from gd_core.formula.autodiff import make_variable
from gd_core.formula.binding import (
    convert_to_positional,
    get_name_spellings,
    list_placeholders,
    select_columns,
    split_unit,
)
from gd_core.formula.model import FormulaModel
from gd_core.formula.parsing import parse_formula, parse_objective
from gd_core.formula.special import erf
from gd_core.formula.tape import Tracer
from gd_core.formula.tree import Call, Name, Node, Number, evaluate_tree, list_names

__all__ = [
    "Call",
    "FormulaModel",
    "Name",
    "Node",
    "Number",
    "Tracer",
    "convert_to_positional",
    "erf",
    "evaluate_tree",
    "get_name_spellings",
    "list_names",
    "list_placeholders",
    "make_variable",
    "parse_formula",
    "parse_objective",
    "select_columns",
    "split_unit",
]
