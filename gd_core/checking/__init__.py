"""Diagnose why a learner's gradient descent result differs from the correct one.

`check` is the Python entry point; the app and the command line call `diagnose`. The stages are:

1. Parse the learner's final parameters and first loss (`Answer`), or their printed iterates (`History`).
2. Choose among the readings of that output: its rows, column order and step numbers (`Reading`).
3. Compare each printed step with the correct step from the same point (`StepComparison`).
4. Simulate each known mistake, then other rates, starts and step counts (`CandidateImplementation`), and
   keep those that reproduce the learner's numbers (`Matcher`).
5. Report each match as a certain or possible `Cause`, by the number of digits that support it.

`Grader` runs stages 4 and 5 for a whole class, on shared simulations.
"""

lazy from gd_core.checking.answers import Answer
lazy from gd_core.checking.diagnosis import Diagnosis, diagnose
lazy from gd_core.checking.grading import DEFAULT_TOLERANCE, Grade, Grader
lazy from gd_core.checking.history import MAX_HISTORY_ROWS, History
lazy from gd_core.checking.reference import get_unsupported_reason
lazy from gd_core.checking.step_comparison import StepComparison

__all__ = [
    "DEFAULT_TOLERANCE",
    "MAX_HISTORY_ROWS",
    "Answer",
    "Diagnosis",
    "Grade",
    "Grader",
    "History",
    "StepComparison",
    "diagnose",
    "get_unsupported_reason",
]
