"""Build a `Problem` from a model: its solver coordinates, loss scale, penalty and start box.

`build_model_problem` works for any `Model`. The built-in types register builders that exploit their structure.
"""

from functools import singledispatch

from gd_core.formula.model import FormulaModel
from gd_core.models import ActivationModel, Line, Model, Network
from gd_core.problem.design import Design
from gd_core.problem.options import Options
from gd_core.solver.builders.activation import build_activation_problem
from gd_core.solver.builders.context import BuildContext
from gd_core.solver.builders.formula import build_formula_problem
from gd_core.solver.builders.generic import build_generic_problem
from gd_core.solver.builders.linear import build_linear_problem
from gd_core.solver.builders.network import build_network_problem

__all__ = ["BuildContext", "build_model_problem", "list_model_parameters"]

build_model_problem = singledispatch(build_generic_problem)
build_model_problem.register(Line, build_linear_problem)
build_model_problem.register(ActivationModel, build_activation_problem)
build_model_problem.register(Network, build_network_problem)
build_model_problem.register(FormulaModel, build_formula_problem)


def list_model_parameters(model: Model, design: Design, options: Options) -> tuple[str, ...]:
    """Return the names of the parameters of `model` on the features of `design`, as the user sees them."""
    match model:
        case FormulaModel():
            return model.names
        case Network():
            return model.list_parameter_names(len(design.is_informative), options.units)
    return (*design.parameter_names, *model.extra_parameter_names)
