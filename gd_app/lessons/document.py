"""Reading a lesson file as TOML, with syntax errors that quote the line and give the rule that applies."""

import re
import tomllib
from pathlib import Path
from typing import Any

from gd_app.lessons.schema import LessonError

MAX_FILE_BYTES = 1_000_000
MAX_QUOTED_LENGTH = 200  # characters of the line with the error
ERROR_MARKER = "\0"  # stands for the position of the error, in the patterns below
# The rule for a line with a syntax error, by a regular expression on that line. The first match applies.
SYNTAX_RULES = {
    r"\0[“”„‘’«»]|[”“’]\s*\0$": 'Enclose text in straight quotes ("), not in the typographic ones of a word processor.',
    r"\\.?\0": r"Write / in a path, and \\ for a backslash in other text.",
    r"=\s*-?\d+(?:\0,\d|,\d+\s*\0)": "Write a number with a decimal point and no thousands separator, as in 0.5.",
    r"\0(?:True|False|TRUE|FALSE)\b": "Write true and false in lowercase.",
    r"^\s*\[\[?steps\0": "Start each step with [[steps]], in double brackets.",
    r'=\s*\0[^\W\d]|"\s*\0\w|^[^"]*"[^"]*\0$': (
        'Enclose text in quotes ("), or in triple quotes (""") if it has quotes or line breaks.'
    ),
}


def read_document(path: Path) -> dict[str, Any]:
    """Return the TOML document at `path`. Raises LessonError if it is unreadable, too large or invalid."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise LessonError(f"{path.name} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return tomllib.loads(raw.decode("utf-8-sig"))
    except OSError as error:
        raise LessonError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise LessonError(f"{path.name} is not UTF-8 text. Save it with that encoding.") from None
    except RecursionError as error:
        raise LessonError(f"{path.name} is not valid TOML: {error}.") from None
    except tomllib.TOMLDecodeError as error:
        raise LessonError(f"{path.name} is not valid TOML: {_describe_syntax_error(error)}") from None


def _describe_syntax_error(error: tomllib.TOMLDecodeError) -> str:
    """Return the message of `error`, the line that it refers to, and the first of `SYNTAX_RULES` that matches."""
    line, index = error.doc.split("\n")[error.lineno - 1], error.colno - 1
    marked_line = f"{line[:index][-MAX_QUOTED_LENGTH:]}{ERROR_MARKER}{line[index:][:MAX_QUOTED_LENGTH]}"
    rule = next((rule for pattern, rule in SYNTAX_RULES.items() if re.search(pattern, marked_line)), "")
    printable_line = "".join(filter(str.isprintable, line.strip()[:MAX_QUOTED_LENGTH]))
    return f"{error}.\n    {printable_line}\n{rule}".rstrip()
