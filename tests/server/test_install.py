"""Test that `descent-lab`, installed outside the checkout, serves all five pages."""

import os
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

from tests.support.browser import run_server
from tests.support.data import ROOT, skip_or_fail
from tests.support.streamlit_client import StreamlitClient

EXPECTED_TEXT_BY_PAGE = {
    "": "97 rows",
    "model": "loss of",
    "loss_surface": "One valley",
    "descent": "converged in",
    "prediction": "$114,347",
}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command_serves_every_page(tmp_path, monkeypatch, origin):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    if origin == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True
        )
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        skip_or_fail("not a git checkout")

    # Reuse this environment's libraries but not its .pth files, so that the checkout is not importable.
    venv_directory = tmp_path / "environment"
    venv.create(venv_directory)
    paths = sysconfig.get_paths("venv", {"base": str(venv_directory), "platbase": str(venv_directory)})
    site_packages, scripts = Path(paths["purelib"]), Path(paths["scripts"])
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [
        scripts / "python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
    ]
    subprocess.run([*pip, package], check=True, cwd=tmp_path)
    assert {name for name in os.listdir(site_packages) if "." not in name} == {"gd_app", "gd_core"}

    html_path = tmp_path / "page.html"
    subprocess.run(
        [scripts / "descent-lab", "minimize", "x**2 + y**2", "--html", html_path], check=True, cwd=tmp_path
    )
    assert "Descent on x**2 + y**2" in html_path.read_text("utf-8")

    with run_server([scripts / "descent-lab"], tmp_path) as (address, _), StreamlitClient(address) as client:
        for page, expected in EXPECTED_TEXT_BY_PAGE.items():
            client.open(page)
            assert expected in client.text
        with urllib.request.urlopen(f"{address}/scripts/any/plotly.min.js") as script:
            assert b"plotly.js" in script.read(200)
