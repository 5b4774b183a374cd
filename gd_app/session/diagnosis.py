"""The diagnosis of a learner's answer under a session's settings."""

from dataclasses import replace

from gd_app.datasets.preparation import infer_model_from_target
from gd_app.session.results import SessionResults
from gd_core.checking import Answer, Diagnosis, diagnose


def diagnose_answer(results: SessionResults, answer: Answer, history: str | None = None) -> Diagnosis:
    """Return the diagnosis of a learner's `answer` and optional per-step `history`.

    As on the command line, their code is assumed to standardize only if they say so or give no rate.
    """
    problem, settings, missing = results.problem, results.settings, results.data.dataset.unparsed_lines_text
    options = replace(
        infer_model_from_target(settings.options, results.data.dataset),
        start=settings.start[settings.clicked :],
        starts=None,
    )
    return results.cache.get_or_compute(
        "diagnosis",
        "Replaying mistakes",
        (problem, options, answer, history),
        lambda progress: diagnose(problem, options, answer, progress, history=history, missing=missing),
    )
