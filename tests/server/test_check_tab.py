"""The Check my answer tab, on a running server."""

import re

from gd_app.formatting.causes import CAUSE_PHRASES
from tests.support.data import ROOT

CASES = ROOT / "tests" / "files" / "cases"


def test_check_tab_accepts_whole_output(client):
    client.open("descent", "view=check&rate=0.01&steps=1500")
    for name in ("final_line", "initial_line", "truncated", "loss_first"):
        client.type(
            "Or your first few steps, which tell far more", (CASES / f"history_{name}.txt").read_text()
        )
        assert "Correct. Your steps are right" in client.text and "wrong" not in client.text


def test_check_tab_names_cause_by_title(client):
    client.open("descent", "view=check&rate=0.01&steps=1500&w=1.166989&b=-3.636063")
    assert "A sequential update of w and b. You updated b first" in client.text
    assert "sequential-update" not in client.text


def test_every_documented_cause_has_title():
    cause_table = (ROOT / "docs" / "checking.md").read_text().split("| Name | Cause |")[1].split("\n\n")[0]
    names = re.findall(r"`([a-z-]+)`[,\s]+(?=`|\|)", cause_table)
    assert set(names) == CAUSE_PHRASES.keys()


def test_correct_weights_are_not_called_wrong_while_rate_is_unknown(client):
    client.open("descent", "view=check&w=1.166362&b=-3.630291")
    assert "without your learning rate" in client.text and "should be" not in client.text
    client.press("Use the course's 0.01 and 1,500")
    assert "Correct. " in client.text
