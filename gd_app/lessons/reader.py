"""The reader of lesson files. It parses and validates them, and fits nothing."""

import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.sources import SURFACE, UPLOADED
from gd_app.lessons.document import read_document
from gd_app.lessons.expressions import Expression, Template, describe_unknown_name
from gd_app.lessons.fields import HIDING_FIELDS, Fields, check_type
from gd_app.lessons.schema import (
    LESSON_TABLE,
    PAGE_NAMES,
    VERSION,
    Choice,
    Lesson,
    LessonError,
    NumericAnswer,
    Step,
    locate_errors,
)
from gd_app.lessons.setting_tables import (
    COLUMN_SETTINGS,
    Link,
    convert_to_link,
    find_setting_name,
    get_column_positions,
    list_parsing_differences,
    parse_settings,
    resolve_aliases,
    resolve_columns,
)
from gd_app.lessons.table_section import TableSection, read_table_section
from gd_app.settings.schema import Settings
from gd_app.settings.values import parse_float
from gd_core import InputError

MAX_STEP_COUNT = 100
LESSON_FIELDS = ("version", "title", *HIDING_FIELDS, "table", "steps")
STEP_FIELDS = (
    *("id", "title", "minutes", "link", "page", "settings", "free", "variants", "hide-results"),
    *("question", "choices", "answer", "tolerance", "goal", "explanation", "fallback"),
)
TRUE, FALSE = Expression("1 == 1"), Expression("1 == 0")


def read_lesson(path: Path) -> Lesson:
    """Read the lesson file at `path`, and the table that it names.

    Raises LessonError, with a line for the first error of each step that has one.
    """
    document = read_document(path)
    with locate_errors(f"{path.name}, version"):  # checked first, as another version has other fields
        if type(document.get("version")) is not int:
            raise InputError(f"Start the file with the line: version = {VERSION}")
        if document["version"] != VERSION:
            raise InputError(f"This release reads version {VERSION}, not {document['version']}.")
    fields = Fields(document, path.name, LESSON_FIELDS)
    title, step_tables = fields.get_required("title", str), fields.get_required("steps", list)
    if len(step_tables) > MAX_STEP_COUNT:
        raise LessonError(f"{path.name}, steps: A lesson has at most {MAX_STEP_COUNT} steps.")
    table = read_table_section(document.get("table", {}), f"{path.name}, table", path.parent)
    steps: dict[str, Step] = {}
    messages = []
    for number, values in enumerate(step_tables, 1):
        try:
            step = _read_step(Fields(values, f"{path.name}, step {number}", STEP_FIELDS), number, table)
            if steps.setdefault(str(step.settings.example), step) is not step:
                raise LessonError(f"{step.location}, id: An earlier step has this id.")
        except LessonError as error:
            messages.append(str(error))
    if messages:
        raise LessonError("\n".join(messages))
    return Lesson(
        title=title,
        steps=steps,
        table=table.source,
        hides_loop=fields.get_optional("hide-loop", bool, default=False),
        hides_answer=fields.get_optional("hide-answer", bool, default=False),
    )


def _read_step(fields: Fields, number: int, table: TableSection) -> Step:
    """Return the step in `fields`, which is at the 1-based position `number` of a lesson on `table`."""
    with fields.locate_errors("id"):
        step_id = fields.get_optional("id", str, default=f"step-{number}")
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,49}", step_id):
            raise InputError("Use up to 50 lowercase letters, digits and hyphens.")
    with fields.locate_errors("link"):
        page, link = _parse_url(fields.get_optional("link", str, default=""))
    with fields.locate_errors("page"):
        page = fields.get_optional("page", str, default=page) if page else fields.get_required("page", str)
        if page not in PAGE_NAMES:
            raise InputError(describe_unknown_name(page, "page", PAGE_NAMES))
    with fields.locate_errors("settings" if "settings" in fields or "link" not in fields else "link"):
        link |= convert_to_link(fields.get_optional("settings", dict, default={}))
        settings = _resolve_settings(link | {"example": [step_id]}, table)
    variants = {}
    for name, values in fields.get_optional("variants", dict, default={}).items():
        with fields.locate_errors(f"variants, {name}"):
            variants[name] = _resolve_settings(link | convert_to_link(check_type(values, dict)), table)
            if variants[name].data != settings.data:
                raise InputError("A variant uses the table of its step.")
    with fields.locate_errors("free"):
        free_settings = tuple(map(find_setting_name, fields.get_optional("free", list, default=[])))
        if "data" in free_settings:
            raise InputError("“data” cannot be free.")
    choices, numeric_answer = _read_choices(fields), _read_numeric_answer(fields)
    has_answer = bool(choices or numeric_answer)
    if has_answer and "goal" in fields:
        raise LessonError(f"{fields.location}, goal: A step has either an answer or a goal.")
    return Step(
        location=fields.location,
        title=fields.get_required("title", str),
        minutes=fields.get_optional("minutes", int),
        page=page,
        settings=settings,
        question=fields.get_required("question", str).strip(),
        explanation=fields.parse_optional("explanation", Template) or Template(""),
        fallback=fields.parse_optional("fallback", Template),
        choices=choices,
        numeric_answer=numeric_answer,
        goal=fields.parse_optional("goal", Expression),
        variants=variants,
        free_settings=free_settings,
        hides_results=fields.get_optional("hide-results", bool, default=True) and has_answer,
    )


def _parse_url(url: str) -> tuple[str, Link]:
    """Return the page and the query parameters of a `url` from the address bar. Both are empty if `url` is."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError("It is not a valid URL.") from None
    link = resolve_aliases(parse_qs(parts.query, keep_blank_values=True))
    if link.get("data") == [UPLOADED]:  # the instructor uploaded the lesson's file to explore it
        link["data"] = [LESSON_TABLE]
        link.pop("sheet", None)
    return url and (parts.path.rpartition("/")[2] or "data"), link


def _resolve_settings(link: Link, table: TableSection) -> Settings:
    """Return the settings in `link`, applied over those of `table` unless `link` names another table."""
    name = (link.get("data") or table.link["data"])[-1]
    source = table.source if name == LESSON_TABLE else SOURCES.get(name)
    if source is None:
        raise InputError(describe_unknown_name(name, "table", {*SOURCES, *table.link["data"]}))
    base_link = table.link if [name] == table.link["data"] else {}
    is_own = source is table.source
    if name != SURFACE and link.keys() & COLUMN_SETTINGS:
        link = resolve_columns(
            link, table.column_positions if is_own else get_column_positions(source.load_table())
        )
    settings = parse_settings(base_link | link)
    if names := list_parsing_differences(settings, parse_settings(base_link if is_own else {})):
        raise InputError(f"“{names[0]}” applies to the whole file. Set it in [table.settings].")
    return settings


def _read_choices(fields: Fields) -> tuple[Choice, ...]:
    """Return the choices in `fields`: a list with an `answer`, or a table of each text's condition."""
    if "choices" not in fields:
        return ()
    with fields.locate_errors("choices"):
        entries = fields.get_required("choices", list, dict)
        texts = [str(check_type(text, str, int, float)) for text in entries]
        if not 2 <= len(texts) == len({" ".join(text.split()) for text in texts} - {""}):
            raise InputError("Give at least two choices, all different and none empty.")
        if "tolerance" in fields:
            raise InputError("A step has either choices or a tolerance.")
        if isinstance(entries, dict) and "answer" in fields:
            raise InputError("The conditions select the answer, so remove the field “answer”.")
        if isinstance(entries, dict):
            return tuple(Choice(text, Expression(check_type(entries[text], str))) for text in texts)
    with fields.locate_errors("answer"):
        if (answer := str(fields.get_required("answer", str, int, float))) not in texts:
            raise InputError(describe_unknown_name(answer, "choice", texts))
    return tuple(Choice(text, TRUE if text == answer else FALSE) for text in texts)


def _read_numeric_answer(fields: Fields) -> NumericAnswer | None:
    """Return the `answer` and `tolerance` in `fields`, or None unless the step asks for a number."""
    if "choices" in fields or not ("answer" in fields or "tolerance" in fields):
        return None
    with fields.locate_errors("answer"):
        value = Expression(str(fields.get_required("answer", str, int, float)))
    with fields.locate_errors("tolerance"):
        text = str(fields.get_required("tolerance", str, int, float)).strip()
        tolerance, is_relative = parse_float(text.removesuffix("%")), text.endswith("%")
        if tolerance < 0:
            raise InputError('Give 0 or more, as a number such as 0.01 or a percentage such as "5%".')
    return NumericAnswer(value, tolerance / 100 if is_relative else tolerance, is_relative)
