"""The sentences that explain one descent step, and the feedback on a learner's prediction of the next."""

from decimal import Decimal

import numpy as np

from gd_app.formatting import descriptions
from gd_app.formatting.step_arithmetic import INTERCEPT_NAME, StepArithmetic
from gd_app.formatting.units import format_count, format_number
from gd_core import Fit
from gd_core.analysis import StepDerivation
from gd_core.lowlevel import EPSILON, Optimizer, count_steps_per_epoch

MAX_LISTED_BATCH_ROWS = 64
GUESS_TOLERANCE = (
    0.005  # as a fraction of the parameter's change in the step, for rounded intermediate values
)
STATE_SYMBOLS = {"velocity": "v", "mean": "m", "squares": "s"}  # in the optimizers' formulas, by state name
FORMULA_SYMBOLS = {"^t": "t is the step's number.", r"\varepsilon": f"ε is {EPSILON:g}."}  # by LaTeX


def describe_symbols(arithmetic: StepArithmetic) -> list[str]:
    """Return sentences that define the symbols in the formulas of `arithmetic`."""
    problem, objective = arithmetic.problem, arithmetic.derivation.objective
    sentences = ["r is a row's error, and Σ adds over the rows.", _describe_chain_rule(arithmetic)]
    if problem.is_binary:
        sentences.append("p is the predicted probability that y is 1, and sigmoid(z) = 1 / (1 + exp(−z)).")
        if not problem.has_linear_predictor:
            sentences.append("z is the argument of the sigmoid.")
    if arithmetic.symbols == ["w", INTERCEPT_NAME]:
        sentences.append("Many courses write θ₁ for w and θ₀ for b.")
    names = problem.parameter_names
    sentences += [
        f"x{symbol[1:]} is {names[i].removeprefix('w for ')}."
        for i in arithmetic.derived_indices
        if (symbol := arithmetic.symbols[i]) != names[i]
    ]
    if objective.row_weights is not None:
        sentences.append("u is the row's weight, scaled to a mean of 1.")
    if objective.loss.default_scale:
        sentences.append(f"c is {format_number(objective.loss.c, 6)}.")
    if problem.space.standardizes_inputs:
        sentences.append(
            "x is standardized: its mean is subtracted, and it is divided by its standard deviation σ. "
            "The parameters on this tab are those for standardized x."
        )
    if arithmetic.parameter_units is not None:
        sentences.append(
            "Descent works on each parameter divided by a unit, which the update's table lists. "
            "The derivatives are for those scaled parameters."
        )
    return sentences


def _describe_chain_rule(arithmetic: StepArithmetic) -> str:
    """Return a sentence on where the two factors in each row's term of a partial derivative come from."""
    sentence = "By the chain rule, each term is the derivative of the row's loss times that of"
    if not arithmetic.problem.has_linear_predictor:
        return f"{sentence} the model."
    return f"{sentence} wx + b, which is x for w and 1 for b."


def describe_row_task(arithmetic: StepArithmetic) -> str:
    """Return the instruction for the table of rows, with the parameter values that it uses if they are few."""
    if len(arithmetic.derived_indices) < arithmetic.problem.parameter_count:
        return "Work out each row, then take the mean."
    values = ", ".join(
        f"{symbol} = {format_number(value, arithmetic.digits)}"
        for symbol, value in zip(arithmetic.symbols, arithmetic.derivation.theta, strict=True)
    )
    return f"Work out each row at {values}, then take the mean."


def describe_rows(arithmetic: StepArithmetic, fit: Fit, step: int, total_loss: float) -> list[str]:
    """Return sentences on the rows that step `step` of `fit` uses. `total_loss` is the loss on all rows."""
    derivation, sentences = arithmetic.derivation, []
    if not arithmetic.is_error_derivative:
        output = "z" if arithmetic.problem.is_binary else "prediction"
        sentences.append(f"loss′ is the derivative of the row's loss with respect to its {output}.")
    if derivation.objective.row_weights is not None:
        sentences.append("Both include the row's weight.")
    if (batch := derivation.batch_indices) is not None:
        epoch, batch_index = divmod(step, count_steps_per_epoch(len(fit.problem.y), len(batch)))
        listed = ", ".join(str(row + 1) for row in batch[:MAX_LISTED_BATCH_ROWS])
        sentences += [
            f"This is mini-batch {batch_index + 1:,} of epoch {epoch + 1:,}; an epoch is one pass through the rows.",
            f"It has {format_count(len(batch), 'row')}: {listed}{', …' * (len(batch) > MAX_LISTED_BATCH_ROWS)}.",
            "J, its gradient and the plots below use these alone.",
            f"Over all rows the loss is {format_number(total_loss, 6)}.",
        ]
    elif derivation.row_count < len(fit.problem.y):
        sentences.append(
            f"The descent begins on a sample of {derivation.row_count:,} rows, which is shown here."
        )
    if len(arithmetic.derived_indices) < arithmetic.problem.parameter_count:
        sentences.append("The other parameters' derivatives are found in the same way.")
    return sentences


def describe_derivative_sign(arithmetic: StepArithmetic) -> str:
    """Return a sentence that interprets the partial derivative for the first plotted parameter."""
    index = arithmetic.axes[0]
    derivative, symbol = arithmetic.derivation.gradient[index], arithmetic.symbols[index]
    objective_name = descriptions.get_objective_name(arithmetic.problem)
    if not derivative:
        return f"Here {arithmetic.format_partial(index)} is 0, so the tangent is level."
    sign, effect = ("negative", "lowers") if derivative < 0 else ("positive", "raises")
    return (
        f"Here {arithmetic.format_partial(index)} is {sign}, "
        f"so a slightly larger {symbol} {effect} the {objective_name}."
    )


def describe_optimizer(optimizer: Optimizer) -> list[str]:
    """Return sentences that describe `optimizer` and define the symbols in its formula."""
    decay_rates = [
        f"{symbol} is {getattr(optimizer, name):g}."
        for name, symbol in (("beta", "β"), ("beta2", "β₂"))
        if hasattr(optimizer, name)
    ]
    state_symbols = [
        f"{STATE_SYMBOLS[name]} is “{name}” in the table."
        for name in optimizer.state_names
        if name in STATE_SYMBOLS
    ]
    return [
        f"{optimizer.label}.",
        optimizer.description,
        "θ is all the parameters, and g the gradient.",
        *state_symbols,
        *decay_rates,
        *(sentence for symbol, sentence in FORMULA_SYMBOLS.items() if symbol in optimizer.formula),
    ]


def describe_update(arithmetic: StepArithmetic, fit: Fit) -> list[str]:
    """Return sentences that relate the entries of the update table, and give the step's learning rate."""
    derivation, config = arithmetic.derivation, fit.config
    assert derivation.details
    rate = derivation.details.rate
    sentences = [f"new = now − α × {arithmetic.direction_name}."]
    if rate == config.rate:
        sentences.append(f"The learning rate α is {rate:.6g}.")
    else:
        sentences += [
            f"The learning rate α is {rate:.6g} on this step.",
            f"The schedule ({config.schedule.label.lower()}) began at {config.rate:g}.",
        ]
    if derivation.objective.bounds and not derivation.is_plain_update:
        sentences.append("That would cross a bound, so the step ends at the nearest point within the bounds.")
    if arithmetic.parameter_units is not None:
        sentences.append("To predict, multiply each parameter by its unit.")
    return sentences


def describe_step_length(current: StepArithmetic, following: StepDerivation) -> tuple[str, str] | None:
    """Return a heading and an explanation of how the next step's length differs from this one's.

    Returns None unless both are full-batch steps of plain gradient descent at the same rate, and either the
    loss rises or the step shrinks.
    """
    derivation = current.derivation
    if not (
        derivation.details and following.details and derivation.is_plain_update and following.is_plain_update
    ):
        return None
    is_comparable = derivation.batch_indices is None and derivation.details.rate == following.details.rate
    if not is_comparable or current.direction_name != "gradient":
        return None
    lengths = (
        f"this step is {format_number(derivation.step_length)} long, "
        f"and the next {format_number(following.step_length)}"
    )
    if following.loss - derivation.loss > 1e-9 * abs(derivation.loss):
        if following.step_length <= derivation.step_length:
            return (
                "This step overshot.",
                "The gradient only describes the surface nearby, and the step went past it.",
            )
        return (
            "Why a large rate diverges.",
            "This step jumped across the valley and landed higher, where the gradient is larger. So the next "
            f"jump is longer still: {lengths}.",
        )
    if following.step_length < derivation.step_length:
        return (
            "Why steps shrink.",
            f"α stays the same, but the gradient gets smaller as the surface flattens toward a minimum: {lengths}.",
        )
    return None


def can_predict_step(arithmetic: StepArithmetic) -> bool:
    """Return whether the update rule alone gives the step, and it visibly changes the first plotted parameter."""
    derivation, index = arithmetic.derivation, arithmetic.axes[0]
    change = derivation.next_theta[index] - derivation.theta[index]
    return derivation.is_plain_update and bool(abs(change) > 1e-8 * np.abs(derivation.theta).max())


def format_question(arithmetic: StepArithmetic) -> str:
    """Return the values from which a learner can predict the first plotted parameter after the step."""
    derivation, index = arithmetic.derivation, arithmetic.axes[0]
    assert derivation.details
    name = arithmetic.direction_name
    direction = arithmetic.format_partial(index) if name == "gradient" else name
    return (
        f"The next step starts at {arithmetic.symbols[index]} = "
        f"{format_number(derivation.theta[index], arithmetic.digits)}, with {direction} = "
        f"{format_number(derivation.details.direction[index], 6)} and α = {derivation.details.rate:.6g}. "
        f"What is the new {arithmetic.symbols[index]}?"
    )


def check_prediction(arithmetic: StepArithmetic, guess: float) -> tuple[bool, str]:
    """Return whether `guess` is the first plotted parameter after the step, and feedback with the answer."""
    derivation, index = arithmetic.derivation, arithmetic.axes[0]
    assert derivation.details
    value, expected = derivation.theta[index], derivation.next_theta[index]
    rate, direction, name = (
        derivation.details.rate,
        derivation.details.direction[index],
        arithmetic.direction_name,
    )
    answer = (
        f"{format_number(value, arithmetic.digits)} − {rate:.6g} × ({format_number(direction, 6)}) = "
        f"{format_number(expected, arithmetic.digits)}."
    )
    change = expected - value
    if _is_rounded_match(guess, expected, change):
        return True, f"Correct: {answer}"
    hints = (
        (value + rate * direction, f"Adding α × {name} gives your number. It is subtracted:"),
        (value - direction, "Leaving out α gives your number. With it:"),
        (change, "Your number is the change alone. The new value is"),
    )
    hint = next(
        (text for mistaken, text in hints if _is_rounded_match(guess, mistaken, change)), "The new value is"
    )
    return False, f"Not quite. {hint} {answer}"


def _is_rounded_match(guess: float, target: float, change: float) -> bool:
    """Return whether `guess` is `target`, up to rounding that is too fine to hide a step of size `change`."""
    last_digit_value = 10.0 ** int(Decimal(repr(float(guess))).normalize().as_tuple().exponent)
    # A guess with fewer digits than show the step is read with trailing zeros, as 0.70 for 0.7.
    rounding_error = min(last_digit_value, 10.0 ** float(np.floor(np.log10(abs(change) / 2)))) / 2
    return abs(guess - target) <= rounding_error + GUESS_TOLERANCE * abs(change)
