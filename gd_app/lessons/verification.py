"""Running every step of a lesson, to find the errors that only its data can show."""

from typing import NamedTuple

from gd_app.caching.cache import SessionCache, SharedCache
from gd_app.lessons.outcome import Outcome, get_outcome
from gd_app.lessons.schema import Lesson, LessonError, Step, locate_errors
from gd_app.session.results import SessionResults
from gd_core import InputError


class VerifiedStep(NamedTuple):
    """A step that runs without error, with its results and its outcome."""

    step: Step
    results: SessionResults
    outcome: Outcome


def verify_lesson(lesson: Lesson, shared_cache: SharedCache | None = None) -> list[VerifiedStep]:
    """Run each step of `lesson`. Raises LessonError, with a line for each step that fails.

    The results stay in `shared_cache` for as long as the returned list is referenced.
    """
    shared_cache = SharedCache() if shared_cache is None else shared_cache
    verified, messages = [], []
    for step in lesson.steps.values():
        results = SessionResults(
            step.settings, lesson.get_source(step), SessionCache(shared_cache=shared_cache)
        )
        try:
            with locate_errors(f"{step.location}, settings"):
                _verify_settings(results)
            with locate_errors(f"{step.location}, page"):
                _verify_page(lesson, step, results)
            verified.append(VerifiedStep(step, results, get_outcome(step, results)))
        except LessonError as error:
            messages.append(str(error))
    if messages:
        raise LessonError("\n".join(messages))
    return verified


def _verify_settings(results: SessionResults) -> None:
    """Compute the fits of `results`. Raises InputError or TableError if the settings do not suit the table."""
    settings = results.settings
    if results.has_table:
        input_count = len(results.data.x)
        if results.data.is_ambiguous:
            raise InputError(f"Choose x and y. {results.data.table.describe_columns()}")
        if settings.predict and len(settings.predict) != input_count:
            raise InputError(f"“predict” needs one number for each of the {input_count} inputs.")
    _ = results.fit, results.studies.pinned_fits


def _verify_page(lesson: Lesson, step: Step, results: SessionResults) -> None:
    """Raise InputError if the app cannot show the question of `step` on its page."""
    view = step.settings.view if step.page == "descent" else ""
    if not lesson.is_available(step.page, view):
        raise InputError(f"“{view or step.page}” shows the fit's results, so hide-answer closes it.")
    if not results.has_table and (step.page in ("model", "prediction") or view in ("standardize", "check")):
        raise InputError(f"“{view or step.page}” needs a table.")
    if step.page == "prediction" and results.fit.status == "diverged":
        raise InputError("The descent diverges, so there is no prediction. Lower the rate, or use “descent”.")
