"""Lesson files: the bundled experiments, and the lesson that the app serves in their place."""

from pathlib import Path

from gd_app.datasets.bundled import SOURCES
from gd_app.lessons.reader import read_lesson
from gd_app.lessons.schema import LESSON_TABLE, Lesson

CLASSES = tuple(
    read_lesson(Path(__file__).with_name("bundled") / f"{name}.toml")
    for name in ("first_class", "second_class", "lab_report")
)
EXPERIMENTS = {name: step for lesson in CLASSES for name, step in lesson.steps.items()}
BUNDLED_LESSON = Lesson(title="Descent Lab", steps=EXPERIMENTS)

_served_lesson = BUNDLED_LESSON


def get_served_lesson() -> Lesson:
    """Return the lesson that this process serves to all its sessions."""
    return _served_lesson


def set_served_lesson(lesson: Lesson) -> None:
    """Serve `lesson` in place of the bundled experiments. Its table joins the bundled ones, which sessions share."""
    global _served_lesson
    _served_lesson = lesson
    if lesson.table:
        SOURCES[LESSON_TABLE] = lesson.table
