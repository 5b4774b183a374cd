"""The files of an exported lesson, and the walkthrough in docs/teaching.md."""

import base64
import gzip
import re
import shlex

import pytest

from gd_app.cli import main
from tests.support.data import ROOT
from tests.support.lessons import write_edited_lesson


def export_first_steps(directory, step_count, *replacements):
    """Export the first `step_count` steps of the edited version 1 lesson, and return the exit status."""
    path = write_edited_lesson(directory, *replacements)
    path.write_text("[[steps]]".join(path.read_text("utf-8").split("[[steps]]")[: step_count + 1]), "utf-8")
    return main(["lesson", "export", str(path), "--output", str(directory / "site")])


def test_walkthrough_prints_its_documented_output_and_exports_a_site(tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs" / "teaching.md").read_text("utf-8")
    table, lesson, output = (
        re.search(rf"(?s)```{kind}\n(.*?)```", manual)[1] for kind in ("csv", "toml", "text")
    )
    new, check, _, export = (
        shlex.split(line) for line in re.findall(r"(?m)^descent-lab (lesson .*)", manual)[:4]
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores.csv").write_text(table)
    assert main(new) == 0
    (tmp_path / "lesson.toml").write_text(lesson, "utf-8")
    assert main(check) == main(export) == 0
    assert output in capsys.readouterr().out
    sizes = {path.name: path.stat().st_size for path in (tmp_path / "lesson_site").iterdir()}
    assert sizes.keys() == {"index.html", "step-1.html", "step-2.html", "step-3.html", "plotly.min.js"}
    assert sizes.pop("plotly.min.js") > 2 * sum(sizes.values())


def test_export_with_hidden_answer_holds_no_answer_or_result(tmp_path):
    assert export_first_steps(tmp_path, 3, ("hide-answer = false", "hide-answer = true")) == 0
    for number in (1, 2, 3):
        html = (tmp_path / "site" / f"step-{number}.html").read_text("utf-8")
        assert not re.search(r"data-correct|data-low|<table|alert\(1\)|It goes from|grows", html)
        payloads = re.findall(r'<script type="text/plain" id="(.*?)">(.*?)</script>', html)
        assert payloads and all(name.endswith("-question") for name, _ in payloads)
        assert b'"lastStep": 0,' in gzip.decompress(base64.b64decode(dict(payloads)["player-question"]))


def test_table_warning_is_printed_for_the_instructor_and_not_exported(tmp_path, capsys):
    (tmp_path / "a.csv").write_bytes("Fläche;Miete\n1;2\n2;5\n3;5\n".encode("cp1252"))
    (tmp_path / "a.toml").write_text(
        'version = 1\ntitle = "A"\ntable.file = "a.csv"\nsteps = [{ title = "B", question = "C", page = "data" }]'
    )
    assert main(["lesson", "export", str(tmp_path / "a.toml")]) == 0
    assert "name its encoding (encoding in [table.settings])" in capsys.readouterr().out
    assert "name its encoding" not in (tmp_path / "a_site" / "step-1.html").read_text("utf-8")


def test_second_export_removes_its_own_stale_pages_only(tmp_path):
    hiding = ("hide-answer = false", "hide-answer = true")  # which makes an export quick
    assert export_first_steps(tmp_path, 2, hiding) == 0
    (tmp_path / "site" / "step-notes.html").write_text("mine")
    assert export_first_steps(tmp_path, 1, hiding) == 0
    assert sorted(path.name for path in (tmp_path / "site").glob("step-*")) == [
        "step-1.html",
        "step-notes.html",
    ]


@pytest.mark.parametrize("name", ["index.html", "step-1.html", "plotly.min.js"])
def test_export_does_not_overwrite_a_file_that_it_did_not_write(tmp_path, capsys, name):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / name).write_text("mine")
    assert export_first_steps(tmp_path, 1, ("hide-answer = false", "hide-answer = true")) == 2
    assert "is not from an earlier export" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "site").iterdir()] == ["mine"]
