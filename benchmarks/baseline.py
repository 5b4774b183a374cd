"""Record the results of every model × loss × optimizer, to check that a refactoring changes none of them.

python -m benchmarks.baseline record before.npz   # on the old code
python -m benchmarks.baseline compare before.npz  # on the new code
"""

import argparse
from collections.abc import Iterator

import numpy as np

import gd_core

ROW_COUNT, STEP_COUNT = 30, 40
TOLERANCE = 1e-7  # relative to the largest entry of an array
FORMULA = "a*exp(-k*x) + c"


def iter_cases() -> Iterator[tuple[str, gd_core.Fit]]:
    """Yield a name and a fit for each model and loss: automatic, and then with each optimizer."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 6, ROW_COUNT))
    y = 1 + 4 * np.exp(-0.7 * x) + 0.2 * rng.standard_t(4, ROW_COUNT)
    labels = (y + rng.normal(0, 1, ROW_COUNT) > 2).astype(float)
    for model in [*({"model": name} for name in gd_core.MODELS), {"formula": FORMULA}]:
        for loss in gd_core.Options(**model).compatible_losses:
            for optimizer in (None, *gd_core.OPTIMIZERS):
                settings = {"optimizer": optimizer, "steps": STEP_COUNT if optimizer else None, "starts": 3}
                fit = gd_core.fit(x, labels if loss == "log" else y, loss=loss, **model, **settings)
                yield f"{next(iter(model.values()))}, {loss}, {optimizer or 'automatic'}", fit


def collect_results() -> dict[str, np.ndarray]:
    """Return the parameters, paths, losses and statuses of every case, by name."""
    results = {}
    for name, fit in iter_cases():
        results[f"{name}: parameters"] = fit.best.values
        results[f"{name}: paths"] = np.vstack([run.path for run in fit.runs])
        results[f"{name}: losses"] = np.hstack([run.losses for run in fit.runs])
        results[f"{name}: statuses"] = np.array([run.status for run in fit.runs])
    return results


def is_unchanged(expected: np.ndarray, actual: np.ndarray) -> bool:
    """Return whether two arrays are equal, to within `TOLERANCE` if they hold numbers."""
    if expected.shape != actual.shape or expected.dtype.kind != "f":
        return np.array_equal(expected, actual)
    return np.allclose(actual, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("file")
    arguments, results = parser.parse_args(), collect_results()
    if arguments.action == "record":
        np.savez(arguments.file, **results)
        return
    with np.load(arguments.file) as recorded:
        changed = [name for name in recorded if not is_unchanged(recorded[name], results[name])]
        print(*changed, f"{len(changed)} of {len(recorded)} arrays changed.", sep="\n")
    raise SystemExit(bool(changed))


if __name__ == "__main__":
    main()
