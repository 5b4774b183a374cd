"""Paths, dataset loaders and data generators for the tests."""

import os
from pathlib import Path

import numpy as np
import pytest

from gd_core import MODELS, Options

ROOT = Path(__file__).parents[2]
TAB_RECORD_V1_PATH = ROOT / "tests" / "files" / "tab_record_v1.json"
MODEL_LOSS_PAIRS = [(model, loss) for model in MODELS for loss in Options(model).compatible_losses]


def skip_or_fail(reason):
    """Skip a test whose external dependency is missing. In CI, fail it instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def load_xy(path, **options):
    """Return x and y from a numeric file whose last column is y. `options` go to `np.loadtxt`."""
    table = np.loadtxt(path, **({"delimiter": ","} | options))
    return table[:, :-1].squeeze(), table[:, -1]


def load_bundled(name):
    return load_xy(ROOT / "data" / f"{name}.csv", skiprows=1)


def make_regression_data(seed, row_count=40, feature_count=1):
    """Return x of shape (rows, features) and a linear y with heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(
        rng.uniform(-2, 2, feature_count), rng.uniform(0.5, 2, feature_count), (row_count, feature_count)
    )
    return x, x @ rng.normal(0, 2, feature_count) + rng.normal(0, 3) + rng.standard_t(3, row_count)


def load_treated_puromycin(reference):
    """Return the concentrations and rates of the 12 treated rows of Puromycin.csv in the directory `reference`."""
    table = np.genfromtxt(reference / "analysis" / "Puromycin.csv", delimiter=",", names=True, max_rows=12)
    return table["conc"], table["rate"]
