"""The stages of `fit` and `minimize`, for programs that cache a problem or display a descent.

`build_problem` or `prepare_function_problem` returns a `Problem`, and `solve_problem` returns its `Fit`. The
other names are the types, limits and descriptions of those objects' parts.
"""

from gd_core.dataset import Dataset, sort_class_labels
from gd_core.descent import Optimizer, Progress, Schedule, StepContext, descend
from gd_core.fitting import solve_problem
from gd_core.inference.progress import forward_progress
from gd_core.minimization import prepare_function_problem, validate_function_options
from gd_core.models import ActivationModel, Line, Model, Network
from gd_core.numerics.sampling import add_rows, sample_rows
from gd_core.optimizers import EPSILON
from gd_core.problem.aliases import VALUE_ALIASES, list_option_aliases
from gd_core.problem.data_problem import Problem
from gd_core.problem.features import Feature
from gd_core.problem.options import MAX_DEGREE, Start, count_steps_per_epoch, is_named_start
from gd_core.problem.parameter_space import ParameterSpace, RescaledModel
from gd_core.results.data_diagnostics import diagnose_encodings, diagnose_input_origins, diagnose_separation
from gd_core.results.fit_diagnostics import has_flat_minimum
from gd_core.results.summary import format_parameter_table, get_parameter_remarks, get_scores
from gd_core.solver.minima import is_as_low
from gd_core.solver.preparation import build_problem
from gd_core.solver.starts import choose_starts, resolve_start
from gd_core.solver.termination import find_convergence_step
from gd_core.solver.termination_reasons import OSCILLATING, SEPARATED, UNBOUNDED, UNFINISHED
from gd_core.validation import MAX_MAGNITUDE, to_float_array
lazy from gd_core.groups.fitting import solve_groups
lazy from gd_core.groups.problem import GroupedData, build_group_model
lazy from gd_core.groups.summary import (
    format_group_equation,
    format_group_summary,
    get_group_remarks,
    iter_group_test_lines,
)

__all__ = [
    "EPSILON",
    "MAX_DEGREE",
    "MAX_MAGNITUDE",
    "OSCILLATING",
    "SEPARATED",
    "UNBOUNDED",
    "UNFINISHED",
    "VALUE_ALIASES",
    "ActivationModel",
    "Dataset",
    "Feature",
    "GroupedData",
    "Line",
    "Model",
    "Network",
    "Optimizer",
    "ParameterSpace",
    "Problem",
    "Progress",
    "RescaledModel",
    "Schedule",
    "Start",
    "StepContext",
    "add_rows",
    "build_group_model",
    "build_problem",
    "choose_starts",
    "count_steps_per_epoch",
    "descend",
    "diagnose_encodings",
    "diagnose_input_origins",
    "diagnose_separation",
    "find_convergence_step",
    "format_group_equation",
    "format_group_summary",
    "format_parameter_table",
    "forward_progress",
    "get_group_remarks",
    "get_parameter_remarks",
    "get_scores",
    "has_flat_minimum",
    "is_as_low",
    "is_named_start",
    "iter_group_test_lines",
    "list_option_aliases",
    "prepare_function_problem",
    "resolve_start",
    "sample_rows",
    "solve_groups",
    "solve_problem",
    "sort_class_labels",
    "to_float_array",
    "validate_function_options",
]
