"""The values that a user compares on the Prediction page, ranked by their predictions."""

from typing import NamedTuple

import numpy as np

from gd_app.session.prediction_request import PredictionRequest
from gd_core import Fit


class RankedInput(NamedTuple):
    """One compared value of the only input."""

    rank: int | None  # from 1, and equal for equal predictions; None outside the formula's domain
    name: str
    value: float
    is_extrapolated: bool
    probability_below_zero: float | None  # of a new observation; None if it does not apply


def rank_inputs(fit: Fit, request: PredictionRequest) -> list[RankedInput]:
    """Return the user's own input and the compared values of `request`, highest prediction of `fit` first.

    A compared value that equals the user's own takes its row.
    """
    own_value, compared = request.input_values[0], list(request.comparison_values.values())
    entries = [(f"{name} (yours)".strip() if value == own_value else name, value) for name, value in compared]
    if all(value != own_value for _, value in compared):
        entries.insert(0, ("Yours", own_value))
    values = [value for _, value in entries]
    predictions = np.array(
        [fit.predict([value])[0] if fit.defined([value])[0] else np.nan for value in values]
    )
    ranked = []
    for index in np.argsort(-predictions, kind="stable"):
        (name, value), is_defined = entries[index], not np.isnan(predictions[index])
        probability = fit.chance_below([value]) if is_defined and request.can_cross_zero else None
        ranked.append(
            RankedInput(
                1 + int((predictions > predictions[index]).sum()) if is_defined else None,
                name,
                value,
                bool(fit.extrapolated([value])[0]),
                None if probability is None else float(probability[0]),
            )
        )
    return ranked
