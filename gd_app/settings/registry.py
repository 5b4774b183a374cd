"""The parser, label and help text of each setting, from which links, the sidebar and the command line derive."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gd_app.settings.schema import SOLVER_SETTINGS, Pin, Settings
from gd_app.settings.values import (
    format_bounds,
    format_fixed_value,
    format_value,
    make_choice_parser,
    make_list_parser,
    parse_bool,
    parse_bounds,
    parse_column_type,
    parse_encoding,
    parse_fixed_value,
    parse_float,
    parse_header_line,
    parse_row_range,
    parse_start,
    parse_whole_number,
)
from gd_app.tables import COLUMN_TYPES
from gd_core import LOSSES, MODELS, OPTIMIZERS, SCHEDULES
from gd_core.lowlevel import VALUE_ALIASES


@dataclass(frozen=True)
class Setting:
    """The parser, label and help text of one setting."""

    parse: Callable[[str], Any]
    label: str = ""
    help: str = ""
    choices: Mapping[str, Any] | None = None  # each has a label
    is_repeatable: bool = False
    format: Callable[[Any], str] = format_value  # the inverse of `parse`


def make_choice_setting(
    label: str, help: str, choices: Mapping[str, Any], aliases: Collection[str] = ()
) -> Setting:
    """Return a setting whose value is one of the keys of `choices`, or one of the `aliases` of those."""
    # `choices` is read at each call, because a registry can gain entries.
    return Setting(lambda text: make_choice_parser([*choices, *aliases])(text), label, help, choices)


def parse_pin(text: str) -> Pin:
    """Parse a solver configuration that was saved for comparison, such as "optimizer:adam,rate:0.1".

    Return it as (name, value) pairs. "automatic" stands for the defaults.
    """
    pairs = (part.partition(":") for part in text.split(",") if part != "automatic")
    return Settings(
        **{name: SETTINGS[make_choice_parser(SOLVER_SETTINGS)(name)].parse(value) for name, _, value in pairs}
    ).to_pin()


SETTINGS = {
    "data": Setting(str, "Data"),
    "example": Setting(str, "Example"),
    "sheet": Setting(parse_whole_number),
    "x": Setting(make_list_parser(parse_whole_number)),
    "y": Setting(parse_whole_number),
    "sigma": Setting(parse_whole_number),
    "sample_weight": Setting(parse_whole_number),
    "group": Setting(parse_whole_number),
    "shared": Setting(str, is_repeatable=True),
    "replicates": Setting(make_list_parser(parse_whole_number)),
    "decimal": Setting(
        make_choice_parser(("point", "comma")),
        help="the decimal mark, point or comma, if the file leaves it open",
    ),
    "dates": Setting(
        make_choice_parser(("day-first", "month-first")),
        help="day-first or month-first, if the file leaves it open",
    ),
    "missing": Setting(parse_float, help="treat this value as missing", is_repeatable=True),
    "keep": Setting(
        parse_float, help="treat this missing-value code, such as -999, as data", is_repeatable=True
    ),
    "totals": Setting(make_choice_parser(("keep", "drop")), help="keep or drop the rows that may be totals"),
    "encoding": Setting(parse_encoding, "Encoding", "the text's encoding, such as cp1251 or gbk"),
    "header": Setting(parse_header_line, "Header line", "the line that names the columns, or none"),
    "rows": Setting(parse_row_range, "Rows, by line", "FIRST:LAST, the lines of the file to use"),
    "keep_line": Setting(
        parse_whole_number, help="use this line, which would be left out", is_repeatable=True
    ),
    "type": Setting(
        parse_column_type,
        "Column type",
        f"COL={'|'.join(COLUMN_TYPES)}, the type of a column, by position from 1 or by name",
        is_repeatable=True,
    ),
    "hidden_rows": Setting(
        make_choice_parser(("keep", "drop")), "Hidden rows", "keep or drop a sheet's hidden and filtered rows"
    ),
    "model": make_choice_setting("Model", "The curve that w and b shape.", MODELS),
    "formula": Setting(str, "Formula", "A model of your own, such as a*exp(b*x) + c."),
    "degree": Setting(
        parse_whole_number, "Degree", "Also use powers and products of the inputs, up to this power."
    ),
    "units": Setting(parse_whole_number, "Hidden units", "The size of the network's hidden layer."),
    "loss": make_choice_setting(
        "Loss",
        "The cost function J, which scores the errors. Descent lowers it.",
        LOSSES,
        VALUE_ALIASES["loss"],
    ),
    "loss_scale": Setting(
        parse_float, "Loss scale c", "The error, in y's units, beyond which a row counts as far off."
    ),
    "penalty": Setting(
        parse_float,
        "Penalty λ",
        "L2 regularization: adds penalty/2 × w² to the loss, which pulls w toward zero.",
    ),
    "fixed": Setting(
        parse_fixed_value,
        "Fixed",
        "NAME=VALUE holds a parameter constant.",
        is_repeatable=True,
        format=format_fixed_value,
    ),
    "bounds": Setting(
        parse_bounds,
        "Bounds",
        "NAME=LOW:HIGH limits a parameter. Either end may be omitted.",
        is_repeatable=True,
        format=format_bounds,
    ),
    "optimizer": make_choice_setting(
        "Optimizer",
        "How the gradient becomes the direction of a step.",
        OPTIMIZERS,
        VALUE_ALIASES["optimizer"],
    ),
    "beta": Setting(
        parse_float,
        "Beta",
        "The decay rate: the fraction of its running average that momentum, RMSProp or Adam keeps.",
    ),
    "beta2": Setting(parse_float, "Beta 2", "The same, for Adam's mean of squared gradients."),
    "schedule": make_choice_setting(
        "Schedule", "How the learning rate changes from step to step.", SCHEDULES
    ),
    "batch": Setting(
        parse_whole_number,
        "Mini-batch size",
        "The random rows that each step uses. With 1, it is stochastic gradient descent. "
        "An epoch is one pass through all the rows.",
    ),
    "rate": Setting(
        parse_float,
        "Learning rate",
        "Often called alpha. Each step subtracts this multiple of the gradient from the parameters.",
    ),
    "steps": Setting(
        parse_whole_number,
        "Steps",
        "The number of iterations. Left empty, the descent goes on until it has converged.",
    ),
    "epochs": Setting(parse_whole_number, "Epochs", "Passes over all the rows, in place of steps."),
    "standardize": Setting(
        parse_bool,
        "Standardize x",
        "Feature scaling: subtract the mean of x and divide by its standard deviation, which makes the valley rounder.",
    ),
    "start": Setting(
        parse_start,
        "Chosen starts",
        "w,b in the data's units, or by name, as in a=1,b=2.",
        is_repeatable=True,
    ),
    "starts": Setting(
        parse_whole_number,
        "Random starts",
        "Each is a run of its own. The start decides which valley (local minimum) a run reaches.",
    ),
    "w_range": Setting(
        make_list_parser(parse_float), "Range of w", "Low,high for random starts, standardized if x is."
    ),
    "b_range": Setting(
        make_list_parser(parse_float), "Range of b", "Low,high for random starts, standardized if x is."
    ),
    "seed": Setting(parse_whole_number, "Seed", "The same seed gives the same starts and batches."),
    "clicked": Setting(parse_whole_number),
    "pin": Setting(parse_pin, is_repeatable=True),
    "hand": Setting(make_list_parser(parse_float)),
    "axes": Setting(make_list_parser(parse_whole_number)),
    "height": Setting(make_choice_parser(("auto", "log", "linear"))),
    "basins": Setting(parse_bool),
    "squares": Setting(parse_bool),
    "view": Setting(make_choice_parser(("watch", "step", "rate", "standardize", "check", "download"))),
    "run": Setting(parse_whole_number),
    "step": Setting(parse_whole_number),
    "w": Setting(str),
    "b": Setting(str),
    "first_loss": Setting(str),
    "predict": Setting(make_list_parser(parse_float)),
    "compare": Setting(str, is_repeatable=True),
    "inverse": Setting(parse_float, is_repeatable=True),
    "derive": Setting(str, is_repeatable=True),
    "log_x": Setting(parse_bool),
    "log_y": Setting(parse_bool),
    "curve": Setting(make_choice_parser(("residuals", "step", "degree", "penalty"))),
    "shapes": Setting(parse_bool),
    "detail": Setting(make_choice_parser(("compare", "quality", "file"))),
}
