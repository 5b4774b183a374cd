"""Generation of a plain numpy loop for one descent, traced from its model, loss, optimizer and schedule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gd_app.exports.gradient import iter_gradient_lines, uses_loss_scale_variable
from gd_app.exports.tracing import format_expression, iter_variable_names, make_symbol
from gd_app.exports.variables import ScriptVariables
from gd_core import Fit, Run
from gd_core.lowlevel import StepContext

# What a rule raises if it applies an operation that a tracer or a dual number does not support.
TRACING_ERRORS = (TypeError, AttributeError, LookupError, ValueError)


@dataclass(frozen=True, eq=False)
class ScriptBuilder:
    """Generates the source lines of a numpy script that reproduces `run`, one of the runs of `fit`."""

    fit: Fit
    run: Run

    def iter_lines(self) -> Iterator[str]:
        """Yield the script from after the definition of the data to the printing of the parameters.

        Raises one of `TRACING_ERRORS` if the model or an update rule cannot be traced.
        """
        yield from self.iter_transform_lines()
        yield from self.iter_initialization_lines()
        yield "\nfor step in range(steps):"
        for line in (
            *self.iter_batch_lines(),
            *iter_gradient_lines(self.variables),
            *self.iter_update_lines(),
        ):
            yield f"    {line}"
        yield ""
        yield from self.variables.iter_result_lines()

    @cached_property
    def variables(self) -> ScriptVariables:
        """The names of the script's parameter variables, and their map from solver coordinates."""
        return ScriptVariables(self.fit)

    @property
    def row_array_names(self) -> list[str]:
        """The names of the arrays with one entry per row, of which a mini-batch takes a subset."""
        return ["x", "y"] if self.fit.problem.dataset.sample_weight is None else ["x", "y", "weight"]

    @cached_property
    def traced_update(self) -> tuple[Any, dict[str, Any], Any]:
        """The traced expressions of one step: the direction, the new optimizer state and the rate."""
        config = replace(self.fit.config, rate=make_symbol("rate"), steps=make_symbol("steps"))
        if config.schedule.is_decaying and self.fit.config.steps != self.step_count:
            config = replace(config, steps=self.fit.config.steps)
        context = StepContext(
            make_symbol("objective"), make_symbol("theta"), make_symbol("gradient"), make_symbol("step")
        )
        direction, state = config.optimizer.direction(
            context, {name: make_symbol(name) for name in config.optimizer.state_names}
        )
        return direction, state, config.schedule.rate(config, context, direction, None)  # type: ignore[arg-type]

    @property
    def step_count(self) -> int:
        """The number of steps before refinement starts."""
        return self.run.steps if self.run.refinement_start_step is None else self.run.refinement_start_step

    @property
    def is_plain_descent(self) -> bool:
        """Whether each parameter is updated by its own partial derivative alone.

        Otherwise the script packs the parameters into one array, theta.
        """
        direction, state, _ = self.traced_update
        return (
            format_expression(direction) == "gradient"
            and not state
            and self.variables.is_identity
            and not self.fit.problem.space.solver_bounds
        )

    def iter_transform_lines(self) -> Iterator[str]:
        """Yield the lines that compute the row weights, transform y and standardize x."""
        dataset, model, y = self.fit.problem.dataset, self.fit.problem.model, make_symbol("y")
        if dataset.sigma is not None:
            sigma = model.transform_sigma(make_symbol("sigma"), y)
            yield f"weight = {format_expression(1 / sigma**2)}"
        if is_weighted := dataset.sample_weight is not None:
            yield "weight = weight / weight.mean()"
        if model.logarithm:
            yield f"y = {format_expression(model.transform_target(y))}"
        if not self.variables.standardizes_x:
            return
        if is_weighted:
            yield "centre = weight @ x / len(x)"
            yield "scale = np.where(np.ptp(x, axis=0), np.sqrt(weight @ (x - centre)**2 / len(x)), 1)"
        else:
            yield "centre, scale = x.mean(axis=0), np.where(np.ptp(x, axis=0), x.std(axis=0), 1)"
        yield "x = (x - centre) / scale  # standardize"

    def iter_initialization_lines(self) -> Iterator[str]:
        """Yield the lines that define the constants, the bounds and the initial values."""
        config, start = self.fit.config, self.run.scaled_iterates[:, 0]
        if config.batch_size:
            yield f"{', '.join(f'all_{name}' for name in self.row_array_names)} = {', '.join(self.row_array_names)}"
            yield f"random = np.random.default_rng({config.seed})"
        yield f"rate, steps = {config.rate!r}, {self.step_count}"
        if uses_loss_scale_variable(self.variables):
            yield f"c = {float(self.fit.problem.full_objective.loss.c)!r}"
        yield from self.variables.iter_constant_lines()
        if self.is_plain_descent:
            yield self.variables.format_initial_values(start)
            return
        if bounds := self.fit.problem.space.solver_bounds:
            limits = f"{bounds.lower[:, 0].tolist()}, {bounds.upper[:, 0].tolist()}"
            yield f"theta_min, theta_max = {limits.replace('inf', 'np.inf')}"
        yield f"theta = np.array({start.tolist()})"
        yield from (f"{name} = np.zeros(len(theta))" for name in config.optimizer.state_names)
        yield self.variables.format_unpacking()

    def iter_batch_lines(self) -> Iterator[str]:
        """Yield the lines that select a step's mini-batch, or none for full-batch descent."""
        if size := self.fit.config.batch_size:
            count, names = len(self.fit.problem.y) // size, self.row_array_names
            yield f"if step % {count} == 0:  # a new epoch: shuffle the rows, and split them into batches"
            yield f"    batches = random.permutation(len(all_y))[:{count * size}].reshape({count}, {size})"
            yield f"rows = batches[step % {count}]"
            yield f"{', '.join(names)} = {', '.join(f'all_{name}[rows]' for name in names)}"

    def iter_update_lines(self) -> Iterator[str]:
        """Yield the lines that update the optimizer state and the parameters."""
        direction, state, rate = self.traced_update
        if format_expression(rate) != "rate":
            yield f"rate_now = {format_expression(rate)}"
        rate = "rate" if format_expression(rate) == "rate" else "rate_now"
        if self.is_plain_descent:
            updated = ", ".join(f"{name} - {rate} * d{name}" for name in self.variables.free_names)
            yield f"{', '.join(self.variables.free_names)} = {updated}  # a simultaneous update"
            return
        yield f"gradient = {self.variables.format_gradient()}"
        state_variables = {id(value): name for name, value in state.items()}
        # The direction reads the previous state, so compute it before the state update.
        if state.keys() & iter_variable_names(direction, state_variables):
            yield f"direction = {format_expression(direction)}"
            direction, state_variables = make_symbol("direction"), {}
        if state:
            yield f"{', '.join(state)} = {', '.join(map(format_expression, state.values()))}"
        yield f"theta = theta - {rate} * {format_expression(direction, state_variables, 2)}"
        if self.fit.problem.space.solver_bounds:
            yield "theta = np.clip(theta, theta_min, theta_max)"
        yield self.variables.format_unpacking()
