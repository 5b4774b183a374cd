"""The bundled experiments: their answers, their explanations and their links."""

import re
from urllib.parse import urlsplit

import pytest

from gd_app.lessons import CLASSES, EXPERIMENTS
from gd_app.lessons.outcome import get_outcome
from gd_app.settings.links import from_query
from tests.support.data import ROOT
from tests.support.lessons import LESSON_DIRECTORY
from tests.support.sessions import make_session_results

EXPECTED_ANSWERS = {
    "one-step": ("Shorter", "moves 0.656 and the second 0.117"),
    "three-rates": ("0.01", "has diverged: above 0.02432"),
    "course": ("Over 20%", "$4,520, 62% above the best line's $2,798"),
    "co2": ("One", "only because they are unfinished"),
    "two-valleys": ("No", "reach w = −"),
    "many-valleys": ("About half or fewer", "cycle of 11 years"),
    "standardize": ("Over 20 times", "to the same line"),
    "outlier": ("Absolute error", "Without the outlier the slope is 1.2"),
    "penalty": ("Flatter", "from 1.19 to 0.593"),  # covariance / (variance + 15)
    "mini-batches": ("Decaying (cosine)", "the minimum is 4.477"),
    "no-chance": ("Over 1", "1.198, but a probability cannot be over 1"),
    "chance": ("Probably", "The probability is 82.7%"),  # sigmoid(0.9554 × 10.73 − 8.6847)
    "boundary": ("A straight line", "each rival takes"),
    "categories": ("Fewer sell", "With a weight for each pitch it is −1"),
    "overfitting": ("One between", "at degree 15"),
    "network": ("Nearly as good as the best", "local minima, with losses from"),
    "himmelblau": ("Four", "(3, 2), (3.58, −1.85)"),
    "saddle": ("It falls off the side", "y = 3.42"),  # 0.01 × 1.2³²
    "dose-response": ("A higher one", "levels off at 24%"),
}


@pytest.mark.parametrize("name", [name for name, step in EXPERIMENTS.items() if step.has_answer])
def test_experiment_answer_and_explanation_match_results(name):
    outcome = get_outcome(EXPERIMENTS[name], make_session_results(EXPERIMENTS[name].query))
    expected_answer, expected_text = EXPECTED_ANSWERS[name]
    assert outcome.answer_text == expected_answer and expected_text in outcome.explanation


def test_decision_boundary_is_a_straight_line():
    fit = make_session_results(EXPERIMENTS["boundary"].query).fit
    points = [[-(fit.intercept + fit.weights[1] * rivals) / fit.weights[0], rivals] for rivals in (0, 7, 20)]
    assert fit.predict(points) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("query", "is_goal_met", "expected_text"),
    [
        ("rate=0.02", False, "for a score of"),
        ("rate=10", False, "no score yet"),
        ("rate=0.02&optimizer=momentum", True, "for a score of"),
    ],
)
def test_challenge_is_scored_against_best_constant_rate(query, is_goal_met, expected_text):
    results, challenge = make_session_results(f"start=0,0&{query}"), EXPERIMENTS["challenge"]
    assert challenge.match_settings(results.settings)
    assert not challenge.match_settings(from_query(f"start=1,-3&{query}"))
    outcome = get_outcome(challenge, results)
    assert outcome.is_goal_met == is_goal_met and expected_text in outcome.explanation


@pytest.mark.parametrize("link", (LESSON_DIRECTORY / "released_links.txt").read_text("utf-8").split())
def test_released_link_opens_its_experiment(link):
    url = urlsplit(link)
    settings = from_query(url.query)
    step = EXPERIMENTS[settings.example]
    assert step.settings == settings and url.path == f"/{step.page}"


def test_documented_lesson_plan_matches_experiments():
    plan = (ROOT / "docs" / "experiments.md").read_text("utf-8")
    rows = re.findall(r"\| (\d+) \| \[(.*?)\]\(http://localhost:8501(\S+)\) \| (.*) \|", plan)
    assert rows == [
        (str(step.minutes), step.title, f"/{step.page}?example={name}", step.question)
        for name, step in EXPERIMENTS.items()
    ]
    assert [sum(step.minutes for step in lesson.steps.values()) for lesson in CLASSES] == [50, 50, 8]


def test_course_experiment_answers_for_the_input_in_its_question():
    course = EXPERIMENTS["course"]
    outcome = get_outcome(course, make_session_results(f"{course.query}&predict=12"))
    assert "35,000" in course.question and outcome.explanation.startswith("For 35,000 people")


def test_saddle_window_contains_final_iterate_and_is_optional_in_query():
    assert make_session_results(EXPERIMENTS["saddle"].query).view.plane.window[1, 1] > 0.01 * 1.2**32
    assert EXPERIMENTS["saddle"].match_settings(
        from_query("data=surface&formula=x^2 - y^2&rate=0.1&steps=32&start=4,0.01")
    )
