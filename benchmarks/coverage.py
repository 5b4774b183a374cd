"""The coverage of 95% confidence intervals in simulation. Run it with `python -m benchmarks.coverage`."""

import numpy as np

from tests.support.coverage import simulate_coverage

TABLE_COUNT = 512


def main() -> None:
    """Print the coverage of each interval, for a calibration line and two curves."""
    cases = {
        "Line, 8 rows, sample weights": (
            "w*x + b", {"w": 2.0, "b": 1.0}, "-b/w", np.linspace(1, 10, 8), lambda x: 0.1 + 0.05 * x,
            TABLE_COUNT, "sample_weight", True,
        ),
        "Saturation, 12 rows": (
            "V*x/(K + x)", {"V": 210.0, "K": 0.06}, "V/K", np.repeat(np.geomspace(0.02, 1.1, 6), 2),
            lambda x: 10.0, TABLE_COUNT,
        ),
        "Decay, 24 rows, sigma": (
            "a*exp(-k*x) + c", {"a": 5.0, "k": 0.3, "c": 1.0}, "log(2)/k", np.linspace(0, 10, 24),
            lambda x: 0.3 - 0.02 * x, TABLE_COUNT, "sigma",
        ),
    }  # fmt: skip
    for label, arguments in cases.items():
        coverage = simulate_coverage(*arguments)
        print(f"{label}: " + ", ".join(f"{name} {fraction:.1%}" for name, fraction in coverage.items()))


if __name__ == "__main__":
    main()
