"""Tests of the import order: pages import gd_app, which imports gd_core."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.data import ROOT

# In dependency order. docs/architecture.md describes them.
LAYERS = {
    "gd_core": """
        arrays tolerances validation diagnostics columns dataset
        models losses bounds bounded_step objective curvature damping descent schedules second_order optimizers
        formula numerics problem solver inference results fitting minimization groups analysis checking lowlevel
    """,
    "gd_app": "blas_threads tables formatting caching settings datasets session figures player exports lessons ui cli",
}
PUBLIC_CORE_MODULES = [
    "gd_core",
    *(f"gd_core.{name}" for name in ("arrays", "formula", "analysis", "checking", "lowlevel")),
]


def list_imported_names(path):
    """Return the qualified name of everything that the file at `path` imports."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [prefix + alias.name for alias in node.names]
    return names


def find_imported_layers(path, package):
    """Return the direct children of `package` that the file at `path` imports."""
    return {name.split(".")[1] for name in list_imported_names(path) if name.startswith(f"{package}.")}


def find_imported_modules(pattern):
    """Return the modules that the files matching the glob `pattern` import by absolute name."""
    paths = list(ROOT.glob(pattern))
    assert paths
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {*names, *(node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level)}


def find_imported_packages(pattern):
    """Return the top-level packages that files matching `pattern` import, excluding the standard library."""
    return {name.split(".")[0] for name in find_imported_modules(pattern)} - sys.stdlib_module_names


@pytest.mark.parametrize("package", LAYERS)
def test_each_layer_imports_only_earlier_layers(package):
    """Lazy imports count too."""
    layers = LAYERS[package].split()
    paths = [
        path
        for path in (ROOT / package).rglob("*.py")
        if path.parent != ROOT / package or path.stem != "__init__"
    ]
    layer_by_path = {path: Path(path.relative_to(ROOT / package).parts[0]).stem for path in paths}
    assert set(layer_by_path.values()) == set(layers)
    violations = [
        (str(path.relative_to(ROOT)), imported)
        for path, layer in layer_by_path.items()
        for imported in find_imported_layers(path, package) & set(layers[layers.index(layer) + 1 :])
    ]
    assert violations == []


def test_app_imports_only_public_names_of_core():
    public_names = {
        f"{module}.{name}"
        for module in PUBLIC_CORE_MODULES
        for name in importlib.import_module(module).__all__
    }
    violations = [
        (str(path.relative_to(ROOT)), name)
        for pattern in ("app.py", "pages/*.py", "gd_app/**/*.py")
        for path in ROOT.glob(pattern)
        for name in list_imported_names(path)
        if name.startswith("gd_core.") and name not in public_names
    ]
    assert violations == []


@pytest.mark.parametrize("module_name", PUBLIC_CORE_MODULES)
def test_public_names_resolve(module_name):
    """A lazy import of a missing name fails only on first use."""
    module = importlib.import_module(module_name)
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_no_test_file_imports_another():
    assert [name for name in find_imported_modules("tests/**/*.py") if ".test_" in name] == []


def test_core_depends_only_on_numpy():
    assert find_imported_packages("gd_core/**/*.py") == {"gd_core", "numpy"}


def test_pages_import_no_numeric_library_and_app_does_not_import_pages():
    assert find_imported_packages("pages/*.py") <= {"streamlit", "gd_app", "gd_core"}
    assert not find_imported_packages("gd_app/**/*.py") & {"pages", "app"}


def test_figures_do_not_import_streamlit():
    assert not [
        name
        for name in find_imported_modules("gd_app/figures/*.py")
        if name.startswith(("streamlit", "gd_app.ui"))
    ]


def test_fit_and_check_load_neither_streamlit_nor_plotly():
    program = """
import sys
from gd_app.cli import main
assert main(["fit", "data/co2_tax.csv"]) == main(["check", "data/co2_tax.csv", "--first-loss", "1"]) == 0
assert not {"streamlit", "plotly"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("entry", ["app", "gd_app.cli.command"])
def test_blas_thread_count_is_set_before_numpy_import(entry):
    program = f"""
import os, sys
os.environ.pop("OPENBLAS_NUM_THREADS", None), os.environ.pop("OMP_NUM_THREADS", None)
seen = []
sys.addaudithook(lambda event, about: event == "import" and about[0] == "numpy" and seen.append(dict(os.environ)))
import {entry}
assert seen[0]["OPENBLAS_NUM_THREADS"] == "1"
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, capture_output=True)
