"""Text elements, metrics and small tables. They are escaped HTML, not Markdown, so user text is shown literally."""

import re
from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

from gd_app.figures.style import DARK_THEME_COLOURS
from gd_app.formatting.markup import to_html


class Html(str):
    """Trusted markup, which is not escaped."""


def _escape_untrusted(text: str) -> str:
    """Return `text` HTML-escaped, unless it is an `Html` instance."""
    return text if isinstance(text, Html) else escape(text)


def format_code_span(text: str) -> str:
    """Return `text` as a Markdown code span, so that a widget label shows it literally."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def format_bold(text: str) -> Html:
    """Return markup that shows `text` in bold."""
    return Html(f"<strong>{escape(text)}</strong>")


def render_paragraph(opening: str, details: str) -> None:
    """Render a paragraph of body text: `opening` in bold, then `details`."""
    st.html(f'<p class="paragraph">{format_bold(opening)} {to_html(details)}</p>')


def render_lead(headline: str, details: str = "") -> None:
    """Render a page's lead paragraph: `headline` in bold, then `details`."""
    st.html(f'<p class="lead"><strong>{escape(headline)}</strong> {to_html(details)}</p>')


def render_caption(*sentences: str) -> None:
    """Render `sentences` as one paragraph of small text."""
    st.html(f'<p class="small">{" ".join(map(_escape_untrusted, sentences))}</p>')


def render_callout(text: str, kind: str = "warning") -> None:
    """Render `text` in a coloured box.

    `kind` is "note", "success", "warning", "error", or "invalid" for a validation error that points at the
    widget below it.
    """
    role = "alert" if kind in ("error", "invalid") else "status"
    st.html(f'<p class="callout {kind}" role="{role}">{escape(text)}</p>')


def render_bullets(sentences: Iterable[str]) -> None:
    """Render `sentences` as a bulleted list of small, escaped text."""
    st.html(f'<ul class="small">{"".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)}</ul>')


def render_metrics(*items: tuple[str, str, str]) -> None:
    """Render one card per item, each a tuple of label, value and caption."""
    cards = (
        "<div><dt>{}</dt><dd>{}</dd><small>{}</small></div>".format(*map(escape, item)) for item in items
    )
    st.html(f'<dl class="metrics">{"".join(cards)}</dl>')


def _format_cell(cell: str) -> str:
    """Return the markup of a table cell, in which a line cannot break between a minus and a currency sign."""
    if isinstance(cell, Html):
        return cell
    return re.sub(r"−[^\w\s]\S+", r'<span class="unbroken">\g<0></span>', escape(cell))


def render_table(header: Sequence[str], rows: Iterable[Sequence[str]], is_stackable: bool = False) -> None:
    """Render an HTML table. Cells are escaped unless they are `Html` instances.

    If it `is_stackable`, a narrow window shows each row as a block, with every cell beside its column's heading.
    """
    cell_tags = [f'<td data-label="{escape(label)}">' if is_stackable else "<td>" for label in header]
    head = "".join(f"<th>{_escape_untrusted(cell)}</th>" for cell in header)
    row_cells = (
        "".join(f"{tag}{_format_cell(cell)}</td>" for tag, cell in zip(cell_tags, row, strict=False))
        for row in rows
    )
    body = "".join(f"<tr>{cells}</tr>" for cells in row_cells)
    st.html(f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>')


def format_swatches(colours: Iterable[str], text: str = "") -> Html:
    """Return markup for one theme-aware dot per colour, followed by `text`."""
    themed = (f"light-dark({colour}, {DARK_THEME_COLOURS.get(colour, colour)})" for colour in colours)
    dots = "".join(f'<i class="swatch" style="background:{colour}"></i>' for colour in themed)
    return Html(f'<span class="swatches">{dots} {escape(text)}</span>')
