"""The player and its text as one self-contained HTML page."""

import base64
import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

from gd_app import player
from gd_app.exports import print_figure
from gd_app.exports.html import sections
from gd_app.exports.html.fit_view_model import FitViewModel
from gd_app.exports.html.history_run import convert_history_to_run
from gd_app.exports.html.report import ReportContent, build_figure_data, render_report
from gd_app.player import builders, scripts
from gd_app.player.spec import PlayerSpec
from gd_app.session import comparison
from gd_app.session.results import SessionResults
from gd_app.tables import Column
from gd_core import Fit, InputError

_ASSET_DIRECTORY = Path(__file__).parent
MAX_PAYLOAD_BYTES = 2_840_000  # leaves room within 3 MB for the page's own code and text


@dataclass(frozen=True, repr=False)
class Page:
    """A self-contained HTML page with the player, as returned by `gd_app.show`.

    Attributes
    ----------
    title : str
        The page's title, as plain text.
    html : str
        The complete HTML document.
    """

    title: str
    html: str
    data_notice: str  # a sentence that states which data rows the page contains

    def save(self, file: str | PathLike[str]) -> None:
        """Write the page as an HTML file that opens in a browser with no Python or network.

        Parameters
        ----------
        file : str or path-like
            The output path. An existing file is overwritten.
        """
        Path(file).write_text(self.html, "utf-8")

    def __repr__(self) -> str:
        return f'The player for {self.title}. A trusted notebook shows it, and .save("page.html") writes it.'

    def _repr_html_(self) -> str:
        """Return the page in an iframe, which isolates its styles and key events from the notebook.

        The page's script adjusts the height of the iframe.
        """
        css = "width: 100%; height: 720px; border: none"
        return f'<iframe title="{escape(self.title)}" style="{css}" srcdoc="{escape(self.html)}"></iframe>'


def build_fit_page(
    fit: Fit,
    path: Any = None,
    columns: Sequence[Column] = (),
    warnings: Sequence[str] = (),
    report: ReportContent | None = None,
) -> Page:
    """Return the page for `fit`, with the user's history `path` if it is given.

    `columns` gives the display format of the inputs and then the target, and `warnings` are messages from
    parsing them. With `report`, the page leads with a lab report.
    Raises InputError if `fit` is not a `Fit` or `path` is unreadable.
    """
    if not isinstance(fit, Fit):
        raise InputError(
            f"show takes what gd_core.fit or gd_core.minimize returns, not a {type(fit).__name__}."
        )
    run, notes = (None, []) if path is None else convert_history_to_run(path, fit.problem)
    results = FitViewModel.from_fit(fit, columns, run)
    if results.fit is not fit:
        notes.append(f"The page shows and counts {len(results.fit.runs)} of the {len(fit.runs):,} runs.")
    return build_session_page(results, [*warnings, *notes], report)


def build_session_page(
    results: SessionResults, notes: Sequence[str] = (), report: ReportContent | None = None
) -> Page:
    """Return a self-contained HTML page with the content of the Descent page, any compared runs, and `notes`.

    With `report`, a lab report comes first, and only that and the notes are printed.
    """
    compared_runs = comparison.list_compared_runs(results)
    player_spec = builders.build_descent_spec(
        results, [compared.series for compared in compared_runs], losses=True
    )
    payload, player_notes = encode_player(player_spec, build_figure_data(results, report) if report else None)
    body = Template(read_asset("page.html")).substitute(
        report=render_report(results, report) if report else "",
        lead=sections.render_headline(results, compared_runs),
        key=sections.render_plot_key(results),
        tables="" if report and not compared_runs else sections.render_tables(results, compared_runs),
        notes=sections.render_notes(results, compared_runs, [*notes, *player_notes]),
        player=player.HTML,
    )
    return assemble_page(
        title=sections.format_title(results),
        body=body,
        data_notice=sections.describe_embedded_rows(results),
        css=player.CSS + print_figure.CSS + read_asset("page.css"),
        entry_module="exports/html/page.js",
        payload=payload,
    )


def assemble_page(
    *, title: str, body: str, data_notice: str, css: str, entry_module: str, payload: str
) -> Page:
    """Return the page that wraps the HTML `body`, with plotly.js, `payload` and the ES module `entry_module` inlined.

    `title` and `data_notice` are plain text. `payload` is the compressed JSON that `entry_module` reads.
    """
    html = Template(read_asset("document.html")).substitute(
        title=escape(title),
        body=body,
        data_notice=escape(data_notice),
        css=css,
        scripts=scripts.render_inline_modules(entry_module),
        plotly=load_plotly_bundle(),
        payload=payload,
    )
    return Page(title, html, data_notice)


def encode_player(player_spec: PlayerSpec, figure: dict[str, Any] | None = None) -> tuple[str, list[str]]:
    """Return the plots in `player_spec` and a report's `figure` as gzipped, base64-encoded JSON for a page.

    A list with a note follows if the rate slider had to be dropped, and otherwise an empty one.
    """
    has_rate_slider = "rates" in player_spec.previews
    if has_rate_slider and (payload := _encode_with_rate_preview(player_spec, figure)):
        return payload, []
    contents = {"spec": replace(player_spec, sliders=()).to_dict(), "figure": figure}
    note = "There is no rate slider, as these runs are too long or too many to repeat at every rate."
    return compress_to_base64(json.dumps(contents).encode()), [note] if has_rate_slider else []


def _encode_with_rate_preview(player_spec: PlayerSpec, figure: dict[str, Any] | None) -> str | None:
    """Return the plots `player_spec`, the report's `figure` and a descent for each slider rate as base64 JSON.

    Return None if the sweep is empty, too expensive or too large. The sweep over starts is omitted, since a
    click on the map needs Python.
    """
    preview = player_spec.previews["rates"]
    try:
        sweep_json = preview.to_json()
    except InputError:  # the sweep exceeds its work budget
        return None
    rates = {"name": "rates", "cacheKey": preview.cache_key, "json": sweep_json}
    payload = compress_to_base64(
        json.dumps({"spec": player_spec.to_dict(), "rates": rates, "figure": figure}).encode()
    )
    return (
        payload
        if sweep_json != "[]" and len(payload) + len(load_plotly_bundle()) < MAX_PAYLOAD_BYTES
        else None
    )


def read_asset(name: str) -> str:
    """Return the text of the file `name` in this package."""
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def compress_to_base64(raw: bytes) -> str:
    """Return `raw` gzipped and base64-encoded, which needs no escaping in HTML."""
    return base64.b64encode(gzip.compress(raw, compresslevel=6, mtime=0)).decode()


@cache
def load_plotly_bundle() -> str:
    """Return plotly.js, gzipped and base64-encoded."""
    return compress_to_base64(scripts.load_plotly_script())
