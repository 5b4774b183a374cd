"""constraints.txt pins every library that the tests install."""

import re
import tomllib

from tests.support.data import ROOT


def read_requirement_lines(file_name):
    lines = (ROOT / file_name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def normalize_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_constraint_is_an_exact_version_with_no_address():
    lines = read_requirement_lines("constraints.txt")
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []


def test_every_declared_dependency_is_pinned():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    declared = [*read_requirement_lines("requirements.txt"), *extras["dev"], *extras["bench"]]
    pinned = set(map(normalize_name, read_requirement_lines("constraints.txt")))
    assert set(map(normalize_name, declared)) - pinned == set()
