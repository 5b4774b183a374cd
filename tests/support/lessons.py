"""Lesson files for the tests and benchmarks."""

import shutil
import sys

from tests.support.data import ROOT

LESSON_DIRECTORY = ROOT / "tests" / "files" / "lessons"
VERSION_1_PATH = LESSON_DIRECTORY / "version_1.toml"
SERVE_COMMAND = (
    sys.executable,
    "-c",
    "import sys, gd_app.cli; sys.exit(gd_app.cli.main())",
    "lesson",
    "serve",
)


def write_edited_lesson(directory, *replacements):
    """Copy the version 1 lesson and its table to `directory`, and return the lesson's path.

    Each of `replacements` is a pair of a text in the lesson and the text that replaces its first occurrence.
    """
    text = VERSION_1_PATH.read_text("utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    directory.mkdir(exist_ok=True)
    shutil.copy(LESSON_DIRECTORY / "seedlings.csv", directory)
    (directory / "lesson.toml").write_text(text, "utf-8")
    return directory / "lesson.toml"
