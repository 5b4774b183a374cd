"""Loading of the JavaScript sources, for a server or for a page that has none.

A module is named by its path relative to the `gd_app` package, such as "player/view.js".
"""

import base64
import json
import posixpath
import re
from functools import cache
from pathlib import Path

from plotly.offline import get_plotlyjs

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The specifier of a static import. ESLint checks that each is a relative path.
IMPORT_SPECIFIER = re.compile(r'(?<=\bfrom ")\.[^"]+(?=";$)', re.MULTILINE)


@cache
def load_plotly_script() -> bytes:
    """Return the minified plotly.js that the plotly package ships, as UTF-8."""
    return get_plotlyjs().encode()


@cache
def load_modules() -> dict[str, str]:
    """Return the source of every ES module in `gd_app`, by module name."""
    return {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): path.read_text("utf-8")
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.js"))
    }


@cache
def render_inline_modules(entry_name: str) -> str:
    """Return HTML script elements that run the module `entry_name` without any request.

    Browsers refuse to import a module from a file: URL, so an import map gives the module and each of its
    dependencies as a data: URL.
    """
    imports, pending_names = {}, [entry_name]
    while pending_names:
        if (name := pending_names.pop()) not in imports:
            source, dependency_names = _resolve_imports(name)
            imports[name] = f"data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}"
            pending_names += dependency_names
    return (
        f'<script type="importmap">{json.dumps({"imports": imports})}</script>\n'
        f'<script type="module">import "{entry_name}";</script>'
    )


def _resolve_imports(name: str) -> tuple[str, list[str]]:
    """Return the source of the module `name` with module names as its import specifiers, and those names.

    A relative specifier cannot be resolved against a data: URL.
    """

    def resolve_specifier(match: re.Match[str]) -> str:
        """Return the module name of the relative import path in `match`."""
        return posixpath.normpath(posixpath.join(posixpath.dirname(name), match[0]))

    source = load_modules()[name]
    dependency_names = [resolve_specifier(match) for match in IMPORT_SPECIFIER.finditer(source)]
    return IMPORT_SPECIFIER.sub(resolve_specifier, source), dependency_names
