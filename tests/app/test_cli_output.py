"""The command line reports a failure to write standard output."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from gd_app.cli import main
from tests.support.data import ROOT

TABLE = str(ROOT / "data" / "co2_tax.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", TABLE],
        ["fit", TABLE, "--json"],
        ["check", TABLE, "--w", "1", "--b", "2"],
        ["minimize", "x^2"],
        ["--version"],
        ["fit", "--help"],
    ],
)
def test_full_disk_is_reported_as_a_write_error(arguments, capsys):
    # Closing the file flushes it, as the interpreter does at exit, and must not raise.
    with Path("/dev/full").open("w") as full_device, redirect_stdout(full_device):
        assert main(arguments) == 2
    assert capsys.readouterr().err.endswith("cannot write standard output: No space left on device.\n")


def test_closed_stdout_is_reported_as_a_write_error(capsys):
    with redirect_stdout(None):
        assert main(["fit", TABLE]) == 2
    assert "cannot write standard output" in capsys.readouterr().err
