"""Serialization of settings to query strings."""

from dataclasses import fields
from urllib.parse import parse_qs, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gd_app.settings.links import from_link, from_query, to_link, to_option_name
from gd_app.settings.registry import SETTINGS
from gd_app.settings.schema import DEFAULTS, Settings
from gd_core import OPTIMIZERS
from tests.support.data import ROOT

finite_floats, rates = st.floats(-1e30, 1e30), st.none() | st.floats(1e-30, 1e30)
solver_strategies = {
    "rate": rates,
    "steps": st.none() | st.integers(0, 10**5),
    "optimizer": st.sampled_from([None, *OPTIMIZERS]),
    "standardize": st.none() | st.booleans(),
    "seed": st.integers(0, 2**63),
}


@given(
    st.builds(
        Settings,
        **solver_strategies,
        start=st.lists(st.tuples(finite_floats, finite_floats), max_size=3).map(tuple),
        pin=st.lists(st.builds(Settings, **solver_strategies).map(Settings.to_pin), max_size=3).map(tuple),
        missing=st.lists(finite_floats, max_size=2).map(tuple),
        compare=st.none() | st.lists(st.text(min_size=1), max_size=2).map(tuple),
        w=st.text(),
    )
)
def test_settings_round_trip_through_query_string(settings):
    assert from_query(urlencode(to_link(settings), doseq=True)) == settings


def test_every_setting_is_registered_and_documented():
    assert set(SETTINGS) == {field.name for field in fields(Settings)}
    manual = (ROOT / "docs" / "links.md").read_text("utf-8")
    assert [name for name in SETTINGS if f"`{to_option_name(name)}`" not in manual] == []


@pytest.mark.parametrize(
    "query",
    [
        *["rate=nan", "rate=-1", "rate=1e999", "steps=999999999", "steps=1.5", "starts=65", "starts=0"],
        *["loss=<b>", "start=1,x", "start=1,2&start=1", "w-range=5,1", "pin=steps:9999999", "pin=data:tips"],
        *[
            "&".join(["start=0,0"] * 33),
            "&".join(["pin=rate:1"] * (len(OPTIMIZERS) + 1)),
            "seed=" + "9" * 5000,
            "w=" + "1" * 30_000,
        ],
    ],
    ids=lambda query: query[:20],
)
def test_invalid_value_falls_back_to_default_with_notice(query):
    settings, notices = from_link(parse_qs(query))
    assert settings == DEFAULTS and len(notices) == 1 and query.split("=")[0] in notices[0]


@given(
    st.dictionaries(
        st.sampled_from([to_option_name(name) for name in SETTINGS]), st.lists(st.text(), max_size=2)
    )
)
def test_arbitrary_query_parses_to_valid_settings(link):
    settings, _ = from_link(link)
    assert from_link(to_link(settings)) == (settings, [])
