"""The known mistakes. Each is a function that derives faulty implementations from the correct one.

Importing a module registers its mistakes in `MISTAKES`. Causes are reported in that order.
"""

from gd_core.checking.mistakes import descent_step, gradient, omitted_rows, penalty, preprocessing  # noqa: F401
from gd_core.checking.mistakes.registry import MISTAKES

__all__ = ["MISTAKES"]
