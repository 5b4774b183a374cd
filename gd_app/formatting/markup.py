"""Conversion of plain text to HTML, for the pages and the HTML export."""

import re
from html import escape

EQUATION = re.compile(r"(centred )?\S+ = \S+")


def to_html(sentence: str) -> str:
    """Escape `sentence`, and wrap each equation such as "b = −3.896" in a span that prevents line breaks."""
    return EQUATION.sub(r'<span class="equation">\g<0></span>', escape(sentence))
