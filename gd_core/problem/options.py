"""The options of a fit, with their validation and limits."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from gd_core import validation
from gd_core.formula.parsing import parse_formula
from gd_core.losses import LOSSES
from gd_core.models import MODELS
from gd_core.optimizers import OPTIMIZERS
from gd_core.problem.aliases import resolve_value_aliases
from gd_core.problem.constraints import FixedValues, ParameterBounds, normalize_bounds, normalize_fixed_values
from gd_core.schedules import SCHEDULES
from gd_core.validation import MAX_MAGNITUDE, InputError

MAX_STEPS = 1_000_000
MAX_STARTS = 10_000
MAX_DEGREE = 25
MAX_UNITS = 64
MAX_STORED_VALUES = 20_000_000  # steps × starts × parameters, since every iterate is stored
MAX_ROW_EVALUATIONS = 20_000_000_000  # steps × starts × rows

# The options that define the objective.
OBJECTIVE_OPTIONS = (
    "model",
    "formula",
    "degree",
    "units",
    "loss",
    "loss_scale",
    "penalty",
    "fixed",
    "bounds",
)

# In the data's units: the parameters' values in order, or (name, value) pairs for some of them.
type Start = tuple[float, ...] | tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Options:
    """The validated, immutable keywords of `fit`. None means that the choice is automatic.

    Parameters
    ----------
    model, formula, degree, units, loss, loss_scale, penalty, fixed, bounds
        The model and the objective. See `fit` for each. `fixed` and `bounds` are converted to (name, value) pairs.
    standardize, optimizer, beta, beta2, schedule, rate, steps, epochs, batch
        The descent. See `fit` for each.
    start, starts, w_range, b_range, seed
        The initialization. See `fit` for each. `start` and the ranges are converted to tuples.

    Raises
    ------
    InputError
        If a value is out of range, or two options are incompatible.
    """

    model: str | None = None  # automatic: line, or logistic if the loss is log
    loss: str | None = None  # automatic: half-mse, or log for a binary classifier
    loss_scale: float | None = None  # c of the Huber and Cauchy losses, in y's units
    penalty: float | None = None  # adds penalty / 2 × Σw² to the loss, with w in the data's units
    standardize: bool | None = None  # automatic: True, unless a rate is given

    optimizer: str | None = None
    schedule: str | None = None
    rate: float | None = None
    steps: int | None = None  # automatic: until converged
    batch: int | None = None  # rows per step; automatic: all

    start: tuple[Start, ...] = ()
    starts: int | None = None  # random starts; automatic: 8, or none if `start` is given
    w_range: tuple[float, float] | None = None  # of random starts; for standardized x, if it is standardized
    b_range: tuple[float, float] | None = None
    seed: int = 0

    formula: str | None = None  # a custom model, such as "a*exp(b*x) + c"
    beta: float | None = None  # the decay rate of the state of momentum, RMSProp or Adam
    beta2: float | None = None  # the decay rate of Adam's mean squared gradient
    degree: int = 1  # the highest power of the inputs, and of their products
    units: int = 6  # in a network's hidden layer

    fixed: FixedValues = ()
    bounds: ParameterBounds = ()
    epochs: int | None = None  # passes over the rows, in place of `steps`

    def __post_init__(self) -> None:
        """Resolve aliases and normalize the options. Raise `InputError` if one is invalid or two conflict."""
        for name, value in resolve_value_aliases(vars(self)).items():
            object.__setattr__(self, name, value)
        validation.check_choice("model", self.model or "line", MODELS)
        validation.check_choice("loss", self.loss or "half-mse", LOSSES)
        validation.check_choice("optimizer", self.optimizer or "gd", OPTIMIZERS)
        validation.check_choice("schedule", self.schedule or "constant", SCHEDULES)
        validation.check_number("loss scale", self.loss_scale, 1 / MAX_MAGNITUDE)
        validation.check_number("penalty", self.penalty, 0)
        validation.check_number("rate", self.rate, 1e-300)
        validation.check_fraction("beta", self.beta)
        validation.check_fraction("beta2", self.beta2)
        validation.check_integer("steps", self.steps, 0, MAX_STEPS)
        validation.check_integer("epochs", self.epochs, 0, MAX_STEPS)
        if self.epochs is not None and self.steps is not None:
            raise InputError("Give either steps or epochs, not both.")
        object.__setattr__(self, "fixed", normalize_fixed_values(self.fixed))
        object.__setattr__(self, "bounds", normalize_bounds(self.bounds))
        validation.check_integer("batch", self.batch, 1, 10**9)
        for name in ("degree", "units"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, getattr(Options, name))
        if self.standardize not in (None, True, False):
            raise InputError(f"standardize must be True or False, not {self.standardize!r}.")
        validation.check_integer("degree", self.degree, 1, MAX_DEGREE)
        validation.check_integer("units", self.units, 1, MAX_UNITS)
        validation.check_integer("seed", self.seed, 0, 2**63)
        object.__setattr__(self, "start", normalize_starts(self.start))
        object.__setattr__(self, "w_range", normalize_range("w", self.w_range))
        object.__setattr__(self, "b_range", normalize_range("b", self.b_range))
        validation.check_integer("starts", self.starts, 0 if self.start else 1, MAX_STARTS)
        if self.formula is not None:
            parse_formula(self.formula)
            if self.model not in (None, "line"):
                raise InputError(f"Give either a formula or the model {self.model}, not both.")
        if self.loss and self.loss not in self.compatible_losses:
            subject = "A formula" if self.formula else f"The model {self.model_name}"
            raise InputError(
                f"{subject} cannot use the loss {self.loss}. Choose from {', '.join(self.compatible_losses)}."
            )
        if self.degree > 1 and (self.formula or not MODELS[self.model_name].is_linear_predictor):
            raise InputError(
                f"A degree of {self.degree} needs the line or the logistic model, with no formula."
            )

    @property
    def model_name(self) -> str:
        """The key in `MODELS`, with the default resolved."""
        return self.model or ("logistic" if self.loss == "log" and not self.formula else "line")

    @property
    def compatible_losses(self) -> list[str]:
        """The names of the losses that can be used with the model."""
        target_kinds = MODELS[self.model_name].target_kinds
        return [name for name, loss in LOSSES.items() if loss.target_kind in target_kinds]

    def resolve_loss_name(self, is_binary: bool) -> str:
        """Return the key in `LOSSES`. The default depends on the model and on whether the target is binary."""
        return self.loss or (
            "log" if is_binary and "log" in self.compatible_losses else self.compatible_losses[0]
        )

    def resolve_epochs(self, row_count: int) -> Options:
        """Return a copy in which `epochs` is converted to `steps`, for a dataset of `row_count` rows."""
        if self.epochs is None:
            return self
        return replace(self, steps=self.epochs * count_steps_per_epoch(row_count, self.batch), epochs=None)

    @property
    def random_start_count(self) -> int:
        """The number of random starts: `starts`, or by default 8, or 0 if `start` is given."""
        return self.starts if self.starts is not None else 0 if self.start else 8

    @property
    def is_standardized(self) -> bool:
        """Whether x is standardized: `standardize`, or by default true unless a rate is given."""
        return self.rate is None if self.standardize is None else self.standardize

    @property
    def is_automatic(self) -> bool:
        """Whether `rate`, `steps`, `epochs`, `schedule` and `batch` are all unset."""
        return self.steps is None and self.epochs is None and not (self.rate or self.schedule or self.batch)

    @property
    def keeps_redundant_columns(self) -> bool:
        """Whether dropping a redundant column could change the result, as with a rate, penalty or constraint."""
        return bool(self.rate or self.penalty or self.start or self.fixed or self.bounds)

    def reset_descent_options(self) -> Options:
        """Return a copy with the same model, loss and penalty, and every other option at its default."""
        return Options(**{name: getattr(self, name) for name in OBJECTIVE_OPTIONS})

    def get_problem_key(self, column_count: int) -> Hashable:
        """Return a cache key for a dataset with `column_count` inputs. Equal keys can share a `Problem`."""
        model = MODELS[self.model_name]
        keeps_redundant = (
            self.keeps_redundant_columns and (column_count > 1 or self.degree > 1) and not self.formula
        )
        # The seed affects the problem only through the search for initial values.
        seed = self.seed if self.formula or model.needs_search else 0
        return (
            self.reset_descent_options(),
            self.is_standardized,
            keeps_redundant,
            seed,
            not (model.is_identifiable or self.rate),  # whether the default weight decay applies
        )


def count_steps_per_epoch(row_count: int, batch: int | None) -> int:
    """Return the steps in one pass through `row_count` rows, `batch` at a time. An incomplete batch is skipped."""
    return max(row_count // (batch or row_count), 1)


def normalize_starts(value: Any) -> tuple[Start, ...]:
    """Validate one start or several, and return them as tuples. Each is a sequence or a mapping from names."""
    if value is None or (isinstance(value, tuple) and not value):
        return ()
    if isinstance(value, Mapping):
        value = [value]
    if isinstance(value, list | tuple) and any(map(is_named_start, value)):
        groups = [
            (_normalize_named_start(start),) if is_named_start(start) else normalize_starts(start)
            for start in value
        ]
        return tuple(chain(*groups))
    rows = np.atleast_2d(validation.to_float_array("start", value))
    if rows.ndim > 2:
        raise InputError("start must be (w, b), or a list of such starts.")
    return tuple(tuple(row) for row in rows.tolist() if row)


def is_named_start(start: Any) -> bool:
    """Return whether `start` is a non-empty mapping from names, or a tuple of (name, value) pairs."""
    pairs = start.items() if isinstance(start, Mapping) else start if isinstance(start, tuple) else ()
    return bool(pairs) and all(isinstance(pair, tuple) and isinstance(pair[0], str) for pair in pairs)


def map_start_to_names(start: Any, names: Sequence[str]) -> dict[str, float]:
    """Return `start` as a dict by parameter name. Positional values are paired with `names` in order."""
    return dict(start) if is_named_start(start) else dict(zip(names, start, strict=False))


def _normalize_named_start(start: Any) -> Start:
    """Validate a start that is given by name, and return it as (name, value) pairs."""
    pairs = dict(start)
    values = validation.to_float_array("start", list(pairs.values()))
    if values.ndim != 1 or len(pairs) != len(start):
        raise InputError("A start needs one number for each name that it gives.")
    return tuple(zip(pairs, values.tolist(), strict=True))


def normalize_range(name: str, value: object) -> tuple[float, float] | None:
    """Validate `value`, the range of the parameter `name`, and return it as (low, high), or None if unset."""
    if value is None:
        return None
    bounds = validation.to_float_array(f"{name}_range", value)
    if bounds.shape != (2,) or bounds[0] > bounds[1]:
        raise InputError(f"The {name} range must be two numbers, the lower first.")
    return float(bounds[0]), float(bounds[1])


def check_budget(steps: int, start_count: int, row_count: int, parameter_count: int) -> None:
    """Raise `InputError` if a descent of this size exceeds `MAX_STORED_VALUES` or `MAX_ROW_EVALUATIONS`."""
    for count, noun, limit in (
        (parameter_count, "parameters", MAX_STORED_VALUES),
        (row_count, "rows", MAX_ROW_EVALUATIONS),
    ):
        if steps * start_count * count > limit:
            raise InputError(
                f"{steps:,} steps × {start_count:,} starts × {count:,} {noun} exceeds the limit of {limit:,}. "
                "Use fewer steps or fewer starts."
            )
