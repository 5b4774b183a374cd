"""Session results for tests that run no server."""

from gd_app.caching.cache import SessionCache
from gd_app.datasets.bundled import SOURCES
from gd_app.session.results import SessionResults
from gd_app.settings.links import from_query


def make_session_results(query, cache=None):
    """Return the results of the link `query`, which must select a bundled table."""
    settings = from_query(query)
    return SessionResults(settings, SOURCES[settings.data], cache or SessionCache())
