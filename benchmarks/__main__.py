"""Run the named benchmark suites, or all of them.

Usage: python -m benchmarks [core] [regression] [curves] [networks] [groups] [command] [checking] [browser] [pages]
    [scaling] [bundled] [classroom] [lecture_hall]
"""

import importlib
import sys

SUITES = (
    "core",
    "regression",
    "curves",
    "networks",
    "groups",
    "command",
    "checking",
    "browser",
    "pages",
    "scaling",
    "bundled",
    "classroom",
    "lecture_hall",
)

for suite in sys.argv[1:] or SUITES:
    if suite not in SUITES:
        sys.exit(f"Choose from: {', '.join(SUITES)}.")
    print(f"\n## {suite}", flush=True)
    importlib.import_module(f"benchmarks.{suite}").main()
