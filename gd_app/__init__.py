"""Code shared by the pages and the command line, and `show`, which displays the player in a notebook."""

from pathlib import Path
from typing import Any

# These imports are deferred until first use, so that a command starts quickly.
lazy from gd_app.exports.html.page import Page, build_fit_page
lazy from gd_core import Fit

_PACKAGE_DIRECTORY = Path(__file__).parent
# The directory of app.py, pages/ and data/: inside the package once installed, beside it in a checkout.
SITE_DIRECTORY = (
    _PACKAGE_DIRECTORY / "site" if (_PACKAGE_DIRECTORY / "site").is_dir() else _PACKAGE_DIRECTORY.parent
)


def show(result: Fit, path: Any = None) -> Page:
    """Return an interactive player for a result, to display in a notebook or save as an HTML page.

    Parameters
    ----------
    result : Fit
        A result of `gd_core.fit` or `gd_core.minimize`. At most 64 of its runs are shown, including the best.
    path : array-like, list of dict, DataFrame or str, optional
        The history of your own loop, played beside `result` as "Your path". Give one row per step, starting
        with the initial values, in the data's units and in the order of `result.parameters`. Accepted forms:

        - pairs ``[(w, b), ...]``, where w may be an array;
        - an array of shape (steps + 1, parameters);
        - dictionaries, or a data frame, keyed by parameter name;
        - any other history that `gd_core.check` reads, up to 201 rows.

        The path ends before its first NaN or infinity. The loss drawn along it is that of `result`.

    Returns
    -------
    Page
        A self-contained page. A trusted notebook displays it when it is the last expression of a cell, and
        ``.save(file)`` writes it to an HTML file that needs no Python or network.

    Raises
    ------
    InputError
        If `result` is not a `Fit`, if `path` cannot be read, or if the loss is not finite at its first row.

    Notes
    -----
    The page contains the data rows that it plots, up to about 1,500. Anyone who has the page, or a notebook
    saved with its output, can read them.

    Examples
    --------
    >>> import gd_app, gd_core
    >>> result = gd_core.fit([1, 2, 3, 4], [3, 5, 7, 9], rate=0.05, steps=100, start=(0, 0))
    >>> page = gd_app.show(result, path=[(0, 0), (0.9, 0.3), (1.4, 0.5)])
    >>> page.save("page.html")
    """
    return build_fit_page(result, path)
