"""Titles for the cause codes of the answer checker. They quote no number, so a lesson that hides answers shows them."""

# Each phrase can follow "Possibly".
CAUSE_PHRASES = {
    "correct": "correct",
    "sequential-update": "a sequential update of w and b",
    "wrong-sign": "the wrong sign in the update",
    "b-not-updated": "no update of b",
    "gradients-swapped": "swapped gradients",
    "same-gradient": "one gradient for both w and b",
    "per-row": "an update after every row",
    "cost-factor": "an extra factor of 2 or ½",
    "sum-not-mean": "a sum in place of a mean",
    "missing-x": "a gradient without its factor x",
    "not-accumulated": "a sum that keeps only the last row",
    "divided-in-loop": "a division inside the loop",
    "not-reset": "sums that are not reset",
    "early-return": "a return inside a loop",
    "broadcast": "unintended broadcasting",
    "first-row-lost": "a missing first row",
    "last-row-lost": "a missing last row",
    "columns-swapped": "swapped x and y",
    "weights-swapped": "swapped w and b",
    "left-standardized": "weights in standardized units",
    "min-max": "min-max scaling",
    "mean-normalization": "mean normalization",
    "penalty-divided": "a penalty divided by the row count",
    "penalty-standardized": "a penalty on standardized weights",
    "penalty-omitted": "a missing penalty",
    "missing-values": "missing values in the data",
    "exact-solution": "the closed-form solution",
    "other-rate": "a different step size",
    "step-count": "a different step count",
    "other-start": "a different start",
}


def format_cause_title(name: str, is_certain: bool) -> str:
    """Return the title of the cause with the code `name`, which begins with "Possibly" unless it `is_certain`."""
    phrase = CAUSE_PHRASES.get(name) or name.replace("-", " ")
    return phrase[0].upper() + phrase[1:] if is_certain else f"Possibly {phrase}"
