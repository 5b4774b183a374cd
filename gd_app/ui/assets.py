"""HTTP route that serves the ES modules and plotly.js, and the Streamlit components that import them."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

import plotly
import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gd_app.player import scripts

PLOTLY_NAME = "plotly.min.js"


@cache
def _compute_version() -> str:
    """Return a hash of all the scripts. It is part of their URLs, so browsers can cache them indefinitely."""
    return hashlib.sha256(repr((plotly.__version__, scripts.load_modules())).encode()).hexdigest()[:12]


def get_script_url(name: str) -> str:
    """Return the URL, relative to any page of the app, of the module `name` or of `PLOTLY_NAME`."""
    return f"./scripts/{_compute_version()}/{name}"


@cache  # st.cache_resource would inspect the signature on every call
def register_component(
    name: str, module_name: str, html: str = "<span data-drawn></span>", css: str | None = None
) -> Callable[..., Any]:
    """Register the component `name`, which runs the default export of `module_name`, and return its mount function."""
    # Streamlit loads this from a blob: URL, so the URL must be absolute. It treats a one-line script as a file name.
    script = (
        f'const url = new URL("{get_script_url(module_name)}", document.baseURI);\n'
        "export default (await import(url)).default;"
    )
    return st.components.v2.component(name, html=html, css=css, js=script, isolate_styles=False)


def _get_script(request: Request) -> Response:
    """Respond with the requested script, or with status 404 if there is none of that name."""
    name = request.path_params["name"]
    content = scripts.load_plotly_script() if name == PLOTLY_NAME else scripts.load_modules().get(name)
    if content is None:
        return Response(status_code=404)
    # A tab that outlived an upgrade requests an earlier version, and must not cache this one under that URL.
    is_current = request.path_params["version"] == _compute_version()
    headers = {"Cache-Control": "max-age=31536000, immutable" if is_current else "no-store"}
    return Response(content, media_type="text/javascript", headers=headers)


ROUTE = Route("/{base_url_path:path}scripts/{version}/{name:path}", _get_script)
