"""Tests that the pages agree on a quantity, and show each note where it applies."""

import re

from pytest import approx


def test_line_has_one_cross_validated_rmse_on_model_and_prediction_pages(client):
    client.open("model", "data=food-trucks&seed=3&shapes=1")
    (label,) = [label for label in client.widgets if label.startswith("Line `")]
    client.open("prediction", "data=food-trucks&seed=3&detail=quality")
    metric = re.search(r"Cross-validated RMSE</dt><dd>(.*?)</dd>", client.text)[1]
    ranked_rmse, scored_rmse = (int(re.sub(r"\D", "", amount)) for amount in (label, metric))
    assert ranked_rmse == approx(scored_rmse, abs=5)  # the ranking shows 4 digits


def test_residual_note_appears_only_with_predictions(client):
    for page, is_expected in (("prediction", True), ("loss_surface", False), ("descent", False)):
        client.open(page, "data=tips")
        assert ("The residuals" in client.text) == is_expected
