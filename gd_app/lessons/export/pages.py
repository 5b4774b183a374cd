"""The HTML pages of an exported lesson. Every text of the lesson or its table is escaped."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from gd_app import player
from gd_app.exports.html import page, sections
from gd_app.lessons.export.plots import build_lead_specs
from gd_app.lessons.outcome import Outcome
from gd_app.lessons.schema import Lesson, Step, locate_errors
from gd_app.lessons.verification import VerifiedStep
from gd_app.player import builders, scripts
from gd_app.session import comparison
from gd_app.tables import Column
from gd_app.tables.patterns import DECIMAL_COMMA_DIGITS, DECIMAL_POINT_DIGITS

_ASSET_DIRECTORY = Path(__file__).parent
INDEX_NAME, PLOTLY_NAME = "index.html", "plotly.min.js"
GENERATOR_TAG = (
    '<meta name="generator" content="Descent Lab">'  # identifies a page that an export may replace
)


def render_pages(lesson: Lesson, verified_steps: Sequence[VerifiedStep]) -> dict[str, str]:
    """Return the HTML of the table of contents and of each step of `lesson`, by file name."""
    pages = {INDEX_NAME: _render_index(lesson)}
    for number, verified in enumerate(verified_steps, 1):
        with locate_errors(f"{verified.step.location}, settings"):
            pages[_format_file_name(number)] = _render_step(lesson, number, verified)
    return pages


def describe_disclosure(lesson: Lesson) -> str:
    """Return the sentence that says whether the site contains the answers of `lesson`."""
    if lesson.hides_answer:
        return "The lesson hides its answers, so this site holds none and cannot check a guess."
    return "The answers can be read in the source of these pages, so do not use them for a graded test."


def _format_file_name(number: int) -> str:
    """Return the file name of the step at the 1-based position `number`."""
    return f"step-{number}.html"


def _render_document(lesson: Lesson, title: str, body: str, number: int = 0, data_notice: str = "") -> str:
    """Return a complete page around the HTML `body`. `number` is the position of its step, or 0 for the index."""
    links = (
        f'<a href="{_format_file_name(i)}" title="{escape(step.title)}"'
        f"{' aria-current="page"' if i == number else ''}>{i}</a>"
        for i, step in enumerate(lesson.steps.values(), 1)
    )
    return Template((_ASSET_DIRECTORY / "document.html").read_text("utf-8")).substitute(
        generator=GENERATOR_TAG,
        title=escape(title),
        css=player.CSS + page.read_asset("page.css") + (_ASSET_DIRECTORY / "site.css").read_text("utf-8"),
        index_name=INDEX_NAME,
        index_label=escape(lesson.title) if number else "Contents",
        step_links="".join(links),
        body=body,
        notice=escape(f"{describe_disclosure(lesson)} {data_notice}"),
    )


def _render_index(lesson: Lesson) -> str:
    """Return the page that lists the steps of `lesson`."""
    items = "".join(
        f'<li><a href="{_format_file_name(number)}"><strong>{escape(step.title)}</strong> '
        f"<span>{escape(step.question)}</span></a></li>"
        for number, step in enumerate(lesson.steps.values(), 1)
    )
    description = escape(lesson.table.description) if lesson.table else ""
    body = (
        f'<h1>{escape(lesson.title)}</h1><p class="lead">{description}</p><ol class="contents">{items}</ol>'
    )
    return _render_document(lesson, lesson.title, body)


def _render_step(lesson: Lesson, number: int, verified: VerifiedStep) -> str:
    """Return the page of the step `verified`, which is at the 1-based position `number` of `lesson`."""
    step, results, outcome = verified
    compared_runs = comparison.list_compared_runs(results)
    # The states that the page can be in: "question" before the answer, and "results" after it.
    states = ["question"] * (step.hides_results or lesson.hides_answer) + ["results"] * (
        not lesson.hides_answer
    )
    payloads, lead_specs, details = {}, {}, ""
    for state in states:
        is_hidden = state == "question"
        series = [compared.series for compared in compared_runs]
        spec = builders.build_descent_spec(
            results, series, losses=step.page != "loss_surface", hidden=is_hidden
        )
        payloads[f"player-{state}"], notes = page.encode_player(spec)
        lead_specs = build_lead_specs(step, results, is_hidden)
        for i, lead_spec in enumerate(lead_specs.values()):
            payloads[f"plot-{i}-{state}"], _ = page.encode_player(lead_spec)
        if not is_hidden:
            if step.goal:
                notes.append("This page scores only the initial settings. Scoring your own needs the app.")
            details = (
                f'<p class="small">{sections.render_plot_key(results)}</p>'
                f'<div class="results"><div>{sections.render_tables(results, compared_runs)}</div>'
                f'<ul class="small">{sections.render_notes(results, compared_runs, notes)}</ul></div>'
            )
    body = Template((_ASSET_DIRECTORY / "step.html").read_text("utf-8")).substitute(
        title=escape(step.title),
        state=states[0],
        plotly_name=PLOTLY_NAME,
        question=escape(step.question),
        form=_render_static_choices(step) if lesson.hides_answer else _render_form(step, outcome),
        lead_plots="".join(
            f'<figure id="plot-{i}"><figcaption>{escape(caption)}</figcaption>{player.HTML}</figure>'
            for i, caption in enumerate(lead_specs)
        ),
        player=player.HTML,
        details=details,
        neighbour_links=_render_neighbour_links(lesson, number),
        payloads="\n".join(
            f'<script type="text/plain" id="{name}">{text}</script>' for name, text in payloads.items()
        ),
        scripts=scripts.render_inline_modules("lessons/export/step.js"),
    )
    return _render_document(
        lesson, f"{step.title} · {lesson.title}", body, number, sections.describe_embedded_rows(results)
    )


def _render_static_choices(step: Step) -> str:
    """Return the choices of `step` as a list that does not identify the answer."""
    items = "".join(f"<li>{escape(choice.text)}</li>" for choice in step.choices)
    return f'<ol class="choices">{items}</ol>' if items else ""


def _render_form(step: Step, outcome: Outcome) -> str:
    """Return the controls that take a guess for `step`, and its feedback, which step.js reveals."""
    explanation = escape(outcome.explanation)
    if not step.has_answer:
        return f'<p class="feedback">{explanation}</p>' if explanation else ""
    if accepted := outcome.accepted_range:
        attributes = {
            "low": repr(accepted.low),
            "high": repr(accepted.high),
            "formats": json.dumps(_list_number_formats(accepted.column)),
        }
        data = " ".join(f'data-{name}="{escape(value)}"' for name, value in attributes.items())
        controls = (
            f'<label>{escape(accepted.column.prefix)} <input required autocomplete="off" '
            f'aria-label="Your answer" {data}> '
            f"{escape(accepted.column.suffix)}</label> <button>Check</button>"
        )
    else:
        controls = "".join(
            f'<button aria-pressed="false"{" data-correct" if i == outcome.choice_index else ""}>'
            f"{escape(choice.text)}</button>"
            for i, choice in enumerate(step.choices)
        )
    return (
        f'<form>{controls} <button class="skip" formnovalidate>Show me</button></form>'
        f'<div role="status"><p class="feedback" hidden><span data-correct="{escape(outcome.format_verdict(True))}" '
        f'data-incorrect="{escape(outcome.format_verdict(False))}"></span> {explanation}</p></div>'
    )


def _list_number_formats(column: Column) -> list[tuple[str, str]]:
    """Return each decimal mark with its digit pattern. That of `column` is first, so it applies to 1.208 or 1,208."""
    formats = [(".", DECIMAL_POINT_DIGITS), (",", DECIMAL_COMMA_DIGITS)]
    return formats[::-1] if column.decimal == "comma" else formats


def _render_neighbour_links(lesson: Lesson, number: int) -> str:
    """Return the links to the steps before and after the 1-based position `number` of `lesson`."""
    titles = dict(enumerate((step.title for step in lesson.steps.values()), 1))
    return "".join(
        f'<a rel="{relation}" href="{_format_file_name(other)}">{label}: {escape(titles[other])}</a>'
        for relation, label, other in (("prev", "Previous", number - 1), ("next", "Next", number + 1))
        if other in titles
    )
