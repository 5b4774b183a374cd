"""Time every page, tab and preview of the bundled datasets and experiments. The target is 1 s each."""

import time
from collections.abc import Iterator
from urllib.parse import urlencode

from benchmarks.pages import ROUTES
from gd_app.datasets.bundled import SOURCES, TEST_FUNCTIONS
from gd_app.lessons import EXPERIMENTS
from gd_app.session.comparison import list_applicable_optimizers
from gd_app.session.model_selection import VALIDATION_CURVES
from gd_app.settings.links import from_query
from tests.support.browser import run_server
from tests.support.streamlit_client import StreamlitClient

EXTRA_CASES = {
    "a typed peak": "data=lunch-rush&" + urlencode({"formula": "a*exp(-((x - m)/s)^2/2) + c"}),
    "a neuron": "data=food-trucks&model=neuron",
    "a network": "data=lunch-rush&model=network",
    "a step out of the domain": "data=surface&start=0.01,1&rate=1&steps=3&"
    + urlencode({"formula": "sqrt(x) + y^2"}),
}
# "descent?view=rate" in `ROUTES` has the momentum map, "prediction" the table of a formula's parameters, and
# "prediction?detail=quality" the cross-validation.
EXTRA_ROUTES = [
    "descent?view=step&step=20",
    "model?shapes=1",
    *(f"prediction?detail=quality&curve={name}" for name in VALIDATION_CURVES),
]
CASE_ROUTES = {"dose-response": ["prediction?inverse=50&" + urlencode({"derive": "pEC50=-log10(EC50)"})]}


def time_all_pages(client: StreamlitClient, query: str) -> Iterator[tuple[str, float]]:
    """Yield (label, seconds) for each route and slider preview, with the settings in `query`."""
    comparison_query = "&".join(
        f"pin=optimizer:{name}" for name in list_applicable_optimizers(from_query(query))
    )
    routes = [route for route in ROUTES if "pin=" not in route] + EXTRA_ROUTES
    for route in [*routes, *CASE_ROUTES.get(from_query(query).data, ()), f"descent?{comparison_query}"]:
        page, _, route_query = route.partition("?")
        yield (
            "racing all optimizers" if route_query == comparison_query else route,
            client.open(page, f"{query}&{route_query}"),
        )
        for preview in () if route_query else client.player_spec.get("previewKeys", ()):
            start = time.perf_counter()
            client.fetch(preview, 60)
            yield f"{page}, the preview of {preview}", time.perf_counter() - start


def time_rate_sweeps(client: StreamlitClient, query: str) -> Iterator[tuple[str, float]]:
    """Yield (label, seconds) for the rate sweep of each optimizer, once the fit with that optimizer is cached."""
    for name in list_applicable_optimizers(from_query(query)):
        client.open("descent", f"{query}&optimizer={name}")
        yield f"the rate sweep of {name}", client.open("descent", f"{query}&optimizer={name}&view=rate")


def list_cases() -> dict[str, str]:
    """Return the query string of each bundled table, test function and experiment, by label."""
    cases = {name: f"data={name}&{source.default_query}" for name, source in SOURCES.items()} | EXTRA_CASES
    cases |= {name: f"data=surface&{query}" for name, (_, query) in TEST_FUNCTIONS.items()}
    return cases | {f"experiment {name}": experiment.query for name, experiment in EXPERIMENTS.items()}


def main() -> None:
    cases = list_cases()
    with run_server() as (address, _), StreamlitClient(address) as client:
        client.open("loss_surface")
        client.allows_error_messages = True  # a table of four rows is too small for cross-validation
        times = [
            (seconds, case, route) for case in cases for route, seconds in time_all_pages(client, cases[case])
        ]
        times += [
            (seconds, case, route)
            for case, query in cases.items()
            if "example=" not in query  # the experiments repeat these tables
            for route, seconds in time_rate_sweeps(client, query)
        ]
    slow = sorted((timing for timing in times if timing[0] > 1), reverse=True)
    print(f"{len(slow)} of {len(times)} answers took over a second (target none)")
    for seconds, case, route in slow:
        print(f"{seconds:.1f} s: {case}, {route}")
