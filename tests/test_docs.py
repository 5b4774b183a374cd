"""Tests that the manual's code examples run and its links resolve."""

import re
import subprocess
import sys

import pytest

from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_code_blocks(page):
    """Run the Python code blocks of the Markdown file `page` as one program, and return its stdout."""
    program = "\n".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8")))
    assert program
    return subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)


def test_tour_quantile_loss_fits_90th_percentile():
    status, fraction = run_code_blocks("docs/tour.md").split()
    assert status == "converged" and float(fraction) == pytest.approx(0.9, abs=0.011)


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md"])
def test_example_runs_without_output(page):
    assert run_code_blocks(page) == ""


def test_tour_excerpt_matches_descent_source():
    (quoted,) = re.findall(r"(?s)   ```\n(.*?)```", (ROOT / "docs" / "tour.md").read_text("utf-8"))
    source = (ROOT / "gd_core" / "descent.py").read_text("utf-8")
    assert [line for line in map(str.strip, quoted.splitlines()) if line not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_internal_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8")) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ], anchor
