"""Actions that a `StreamlitClient` takes on the pages."""

import html
import json
import re

PAGE_QUERIES = [
    *[("", ""), ("model", ""), ("loss_surface", ""), ("descent", ""), ("descent", "pin=optimizer:adam")],
    *[("descent", f"view={view}") for view in ("step", "rate", "standardize", "download")],
    ("descent", "view=check&first-loss=1"),
    *[("prediction", f"detail={detail}") for detail in ("compare", "quality", "file")],
]


def visit_all_pages(client, query):
    """Open every page and tab with `query`, and return the headline of each page's first tab, by page.

    Assert that each accepts all of `query`, and shows no NaN or infinity.
    """
    headlines = {}
    for page, page_query in PAGE_QUERIES:
        client.open(page, f"{query}&{page_query}")
        context = page, page_query
        assert not re.search(r"\b(nan|inf)\b(?! (and|count))", client.text, re.IGNORECASE), context
        assert "back at its default" not in client.text, context
        headline = re.search(r"(?s)<strong>(.+?)</strong>", client.text)[1]
        headlines.setdefault(page, html.unescape(re.sub(r"<[^>]+>", "", headline)))
    return headlines


def edit_cells(client, rows=(), added=(), deleted=()):
    client.type(
        "cells", json.dumps({"edited_rows": dict(rows), "added_rows": added, "deleted_rows": deleted})
    )


def get_prediction(client, x_value):
    """Return the prediction displayed for `x_value`, then navigate back to the data page."""
    query = client.query
    client.open("prediction", f"{query}&predict={x_value}")
    value = re.search(r"the predicted .*? is (.*?)\.</strong>", client.text)[1]
    client.open("", query, back=True)
    return value


def open_file_tab(client):
    client.open("prediction", f"{client.query}&detail=file")


def upload_inputs(client, name, raw):
    client.upload_file(name, raw, "A table of inputs")
