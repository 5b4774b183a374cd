"""Writing of an exported lesson to a directory."""

from collections.abc import Mapping
from pathlib import Path

from gd_app.lessons.export.pages import GENERATOR_TAG, INDEX_NAME, PLOTLY_NAME
from gd_app.player import scripts
from gd_core import InputError


def write_site(pages: Mapping[str, str], output_directory: Path) -> None:
    """Write `pages`, keyed by file name, and plotly.js to `output_directory`, replacing any earlier export.

    Raises InputError, before it writes anything, if that would overwrite a file that no export wrote.
    """
    try:
        own_paths = {path for path in output_directory.glob("step-*.html") if _is_exported_page(path)}
        if _is_exported_page(output_directory / INDEX_NAME):
            own_paths |= {output_directory / INDEX_NAME, output_directory / PLOTLY_NAME}
        for path in (output_directory / name for name in (*pages, PLOTLY_NAME)):
            if path.exists(follow_symlinks=False) and path not in own_paths:
                raise InputError(f"{path} is not from an earlier export. Give --output another directory.")
        output_directory.mkdir(parents=True, exist_ok=True)
        for path in own_paths:  # a step that the lesson no longer has must not stay online
            path.unlink(missing_ok=True)
        for name, html in pages.items():
            (output_directory / name).write_text(html, "utf-8")
        (output_directory / PLOTLY_NAME).write_bytes(scripts.load_plotly_script())
    except OSError as error:
        raise InputError(f"cannot write {output_directory}: {error.strerror}.") from None


def _is_exported_page(path: Path) -> bool:
    """Return whether `path` is a page that `write_site` wrote."""
    return path.is_file() and GENERATOR_TAG.encode() in path.read_bytes()
