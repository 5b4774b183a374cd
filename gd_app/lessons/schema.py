"""The data types of a lesson. docs/lessons.md gives the file format."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import urlencode

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.sources import DataSource
from gd_app.lessons.expressions import Expression, Template
from gd_app.settings.links import to_link, to_option_name
from gd_app.settings.schema import Settings
from gd_app.tables import AmbiguousInputError, TableError
from gd_core import InputError

VERSION = 1
LESSON_TABLE = "lesson"  # the value of the `data` setting for a lesson's own file
PAGE_NAMES = ("data", "model", "loss_surface", "descent", "prediction")
# A change to any of these settings leaves a step, unless the step declares it free.
DEFINING_SETTINGS = (
    "options",
    "read_options",
    "data",
    "x",
    "y",
    "sigma",
    "sample_weight",
    "group",
    "shared",
    "replicates",
    "pin",
)


class LessonError(InputError):
    """An error in a lesson file. The message starts with its location."""


@contextmanager
def locate_errors(location: str) -> Iterator[None]:
    """Convert an input error in the block to a LessonError at `location`, unless it already has one."""
    try:
        yield
    except LessonError:
        raise
    except AmbiguousInputError as error:
        hint = " or ".join(f'{to_option_name(option)} = "{value}"' for option, value, _ in error.choices)
        raise LessonError(f"{location}: {error} Add {hint} to [table.settings].") from None
    except (InputError, TableError) as error:
        raise LessonError(f"{location}: {replace_cli_flags(str(error))}") from None


def replace_cli_flags(message: str) -> str:
    """Return the table reader's `message` with options such as "(--header)" cited as a lesson's settings."""
    return re.sub(
        r"\((--[a-z, -]+)\)", lambda match: f"({match[1].replace('--', '')} in [table.settings])", message
    )


class Choice(NamedTuple):
    """One option of a multiple-choice question, and the condition under which it is the answer."""

    text: str
    condition: Expression


class NumericAnswer(NamedTuple):
    """The answer to a question that asks for a number. A relative `tolerance` is a fraction of the value."""

    value: Expression
    tolerance: float
    is_relative: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """A question about preset settings. It has `choices`, a `numeric_answer`, a `goal` or none of them."""

    location: str  # identifies the step in error messages
    title: str
    minutes: int | None
    page: str
    settings: Settings  # `settings.example` is the step's id
    question: str
    explanation: Template
    fallback: Template | None  # replaces `explanation` if that quotes an undefined value
    choices: tuple[Choice, ...] = ()
    numeric_answer: NumericAnswer | None = None
    goal: Expression | None = None
    variants: Mapping[str, Settings] = field(default_factory=dict)  # other fits that expressions can name
    free_settings: tuple[str, ...] = ()
    hides_results: bool = False  # until the student has answered

    @property
    def has_answer(self) -> bool:
        """Whether the step asks a question with a correct answer: a choice or a number."""
        return bool(self.choices or self.numeric_answer)

    @property
    def query(self) -> str:
        """The step's settings, as a URL query string."""
        return urlencode(to_link(self.settings), doseq=True, safe=",:")

    @property
    def link(self) -> str:
        """The relative URL that opens the step."""
        return f"/{'' if self.page == 'data' else self.page}?{self.query}"

    def merge_free_settings(self, settings: Settings) -> Settings:
        """Return the step's settings, with the values in `settings` for those that the student may change."""
        return replace(self.settings, **{name: getattr(settings, name) for name in self.free_settings})

    def match_settings(self, settings: Settings) -> bool:
        """Return whether the app's `settings` are still this lesson step's, apart from those that may change."""
        try:
            expected = self.merge_free_settings(settings)
        except InputError:  # the free values are valid only with other settings that differ too
            return False
        return all(getattr(settings, name) == getattr(expected, name) for name in DEFINING_SETTINGS)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """The contents of a lesson file."""

    title: str
    steps: Mapping[str, Step]  # by id, in order
    table: DataSource | None = None  # the lesson's own file
    hides_loop: bool = False
    hides_answer: bool = False

    def get_source(self, step: Step) -> DataSource:
        """Return the data source that `step` uses."""
        return (
            self.table if self.table and step.settings.data == LESSON_TABLE else SOURCES[step.settings.data]
        )

    def is_available(self, page: str, view: str) -> bool:
        """Return whether a step may use `page` and, on the Descent page, the tab `view`.

        A lesson that hides the answer allows only the views that can be drawn without the fit's results.
        """
        if not self.hides_answer:
            return True
        return (
            view in ("watch", "check")
            if page == "descent"
            else page in ("data", "loss_surface", "prediction")
        )
