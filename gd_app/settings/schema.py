"""The types that hold a session's settings. `registry` has the parser and the label of each field."""

from dataclasses import dataclass, fields
from typing import Any

from gd_app.tables import ReadOptions
from gd_core import OPTIMIZERS, InputError, Options

# Pages are interactive, so their limits are lower than the command line's.
MAX_STEPS = 100_000
MAX_RANDOM_STARTS = 64
MAX_CHOSEN_STARTS = 32
MAX_HIDDEN_UNITS = 16

# The settings that a pin stores. A pin is a saved solver configuration, as (name, value) pairs.
SOLVER_SETTINGS = ("optimizer", "schedule", "rate", "steps", "batch", "standardize", "seed", "beta", "beta2")
Pin = tuple[tuple[str, Any], ...]


def get_max_pins() -> int:
    """Return how many solver configurations can be saved for comparison: enough for all optimizers."""
    return len(OPTIMIZERS)


@dataclass(frozen=True)
class DataSettings(ReadOptions):
    """The selected table, the options for reading it, and its input and target columns.

    Columns and sheets are identified by 1-based position, so that a link reveals no names from a file.
    """

    data: str = "food-trucks"
    sheet: int | None = None
    x: tuple[int, ...] = ()
    y: int | None = None
    sigma: int | None = None
    sample_weight: int | None = None
    group: int | None = None
    shared: tuple[str, ...] = ()  # the parameters that have one value for all groups
    replicates: tuple[int, ...] = ()  # further columns of y

    @property
    def reserved_positions(self) -> tuple[int, ...]:
        """The positions of the columns that have a use other than x and y."""
        return tuple(filter(None, (self.weight_position, self.group, *self.replicates)))

    @property
    def weight_position(self) -> int | None:
        """The position of the column that weights the rows, as `sigma` or as `sample_weight`."""
        return self.sample_weight if self.sigma is None else self.sigma

    @property
    def read_options(self) -> ReadOptions:
        """The fields of `ReadOptions` alone, for use in cache keys."""
        return ReadOptions(**{field.name: getattr(self, field.name) for field in fields(ReadOptions)})


@dataclass(frozen=True)
class PageState:
    """The selected tabs, plot options and entries of the pages. No field changes the fit."""

    example: str | None = None
    clicked: int = 0  # the number of leading chosen starts that are map clicks, which the checker ignores
    pin: tuple[Pin, ...] = ()
    hand: tuple[float, ...] = ()  # the Model page's two slider parameters
    squares: bool = False  # whether the Model page draws each squared error
    axes: tuple[int, ...] = ()
    height: str = "auto"
    basins: bool = False
    view: str = "watch"
    run: int = 1
    step: int = 0
    w: str = ""
    b: str = ""
    first_loss: str = ""
    predict: tuple[float, ...] = ()
    compare: tuple[str, ...] | None = None
    inverse: tuple[float, ...] = ()  # the values of y for which to find x
    derive: tuple[str, ...] = ()  # expressions of the parameters, as in "half_life=log(2)/k"
    log_x: bool | None = None  # automatic: by the range of the values
    log_y: bool | None = None
    detail: str = "compare"
    curve: str = "residuals"
    shapes: bool = False


@dataclass(frozen=True)
class Settings(PageState, Options, DataSettings):
    """All state that a link stores: the data, the options of the fit and the page state, within the app's limits.

    The fields share one namespace, in which each has the name of its query parameter.
    """

    def __post_init__(self) -> None:
        """Validate the settings. Raise InputError if two conflict, or one exceeds the app's limits."""
        super().__post_init__()
        for entry in self.type:
            if not entry.rpartition("=")[0].isdecimal():
                raise InputError(
                    f"{entry[:30]!r} does not identify its column by position, as in 2=category."
                )
        if self.sigma is not None and self.sample_weight is not None:
            raise InputError(
                "sigma and sample-weight are both set. Choose either standard deviations or weights, not both."
            )
        for description, actual, limit in (
            ("steps", self.steps or 0, MAX_STEPS),
            ("random starts", self.random_start_count, MAX_RANDOM_STARTS),
            ("chosen starts", len(self.start), MAX_CHOSEN_STARTS),
            ("hidden units", self.units, MAX_HIDDEN_UNITS),
            ("pinned runs", len(self.pin), get_max_pins()),
            ("values to compare", len(self.compare or ()), 20),
            ("values of y to invert", len(self.inverse), 20),
            ("derived quantities", len(self.derive), 10),
        ):
            if actual > limit:
                raise InputError(f"The app accepts at most {limit:,} {description}, not {actual:,}.")

    @property
    def options(self) -> Options:
        """The fields of `Options` alone, for use in cache keys."""
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    def to_pin(self) -> Pin:
        """Return the solver settings that differ from their defaults, as (name, value) pairs to save and compare."""
        return tuple(
            (name, getattr(self, name))
            for name in SOLVER_SETTINGS
            if getattr(self, name) != getattr(DEFAULTS, name)
        )


DEFAULTS = Settings()
