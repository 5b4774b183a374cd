"""Correct and faulty gradient descent loops in the styles that learners use. They are model-written.

They were written independently of the diagnosis rules that they test, and import no product code. Each
yields w and b at the start and after every step, and is intended to minimize half the mean squared error
or the log loss. A function's name is its key in `LOOPS`, by which the tests refer to it.
"""

import math
from typing import NamedTuple

import numpy as np


class LearnerLoop(NamedTuple):
    """A loop's generator function, with the ground truth about its fault."""

    run: object
    dataset_kind: str  # "one" input, "several", or "yes-no" for logistic regression on two
    faulty_parameters: str  # the parameters with a faulty update: "", "w", "b" or "wb"
    first_wrong_step: int | None  # None for a correct loop


LOOPS = {}


def register_loop(dataset_kind, faulty_parameters="", first_wrong_step=1):
    """Return a decorator that adds a loop to `LOOPS` under the function's name."""

    def register(run):
        LOOPS[run.__name__] = LearnerLoop(
            run, dataset_kind, faulty_parameters, first_wrong_step if faulty_parameters else None
        )
        return run

    return register


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# Correct implementations


@register_loop("one")
def plain_python(x, y, alpha, iterations):
    w, b, m = 0, 0, len(x)
    yield w, b
    for _ in range(iterations):
        dw = db = 0
        for i in range(m):
            dw += (w * x[i] + b - y[i]) * x[i]
            db += w * x[i] + b - y[i]
        w, b = w - alpha * dw / m, b - alpha * db / m
        yield w, b


@register_loop("one")
def residuals_and_plus(x, y, lr, epochs):
    """Define the residual as y minus the prediction, and add the update."""
    slope = intercept = 0.0
    yield slope, intercept
    for _ in range(epochs):
        residual = y - (slope * x + intercept)
        slope += lr * (residual * x).mean()
        intercept += lr * residual.mean()
        yield slope, intercept


@register_loop("one")
def theta_column(x, y, alpha, iterations):
    design, theta = np.c_[np.ones(len(x)), x], np.zeros((2, 1))
    yield theta[1, 0], theta[0, 0]
    for _ in range(iterations):
        theta = theta - alpha / len(y) * design.T @ (design @ theta - y.reshape(-1, 1))
        yield theta[1, 0], theta[0, 0]


@register_loop("one")
def comprehensions(xs, ys, rate, steps):
    m = c = 0.0
    yield m, c
    for _ in range(steps):
        errors = [m * x + c - y for x, y in zip(xs, ys, strict=True)]
        m -= rate * math.fsum(e * x for e, x in zip(errors, xs, strict=True)) / len(xs)
        c -= rate * math.fsum(errors) / len(xs)
        yield m, c


@register_loop("one")
def finite_differences(x, y, rate, steps):
    def compute_cost(w, b):
        return np.mean((w * x + b - y) ** 2) / 2

    w, b, h = 0.0, 0.0, 1e-3
    yield w, b
    for _ in range(steps):
        dw, db = (
            (compute_cost(w + h, b) - compute_cost(w - h, b)) / (2 * h),
            (compute_cost(w, b + h) - compute_cost(w, b - h)) / (2 * h),
        )
        w, b = w - rate * dw, b - rate * db
        yield w, b


@register_loop("one")
def single_precision(x, y, lr, epochs):
    x, y, w, b = x.astype(np.float32), y.astype(np.float32), np.float32(0), np.float32(0)
    yield w, b
    for _ in range(epochs):
        error = w * x + b - y
        w, b = w - lr * (error * x).mean(), b - lr * error.mean()
        yield w, b


@register_loop("several")
def vectorized(x, y, alpha, iterations):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(iterations):
        error = x @ w + b - y
        w, b = w - alpha * x.T @ error / len(y), b - alpha * error.mean()
        yield w, b


@register_loop("several")
def nested_loops(x, y, alpha, iterations):
    (m, n), w, b = x.shape, np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(iterations):
        dj_dw, dj_db = np.zeros(n), 0.0
        for i in range(m):
            err = np.dot(x[i], w) + b - y[i]
            for j in range(n):
                dj_dw[j] += err * x[i, j]
            dj_db += err
        w, b = w - alpha * dj_dw / m, b - alpha * dj_db / m
        yield w, b


@register_loop("several")
def gram_matrix(x, y, eta, steps):
    design = np.column_stack([x, np.ones(len(y))])
    gram, target, beta = design.T @ design / len(y), design.T @ y / len(y), np.zeros(design.shape[1])
    yield beta[:-1], beta[-1]
    for _ in range(steps):
        beta = beta - eta * (gram @ beta - target)
        yield beta[:-1], beta[-1]


@register_loop("yes-no")
def logistic(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        dz = sigmoid(x @ w + b) - y
        w, b = w - lr * dz @ x / len(y), b - lr * dz.mean()
        yield w, b


@register_loop("yes-no")
def likelihood_ascent(x, y, lr, epochs):
    sign, w, b = 2 * y - 1, np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        score = sign / (1 + np.exp(sign * (x @ w + b)))
        w, b = w + lr * (score[:, None] * x).mean(axis=0), b + lr * score.mean()
        yield w, b


# Faulty, with one input


@register_loop("one", "b")
def b_never_divided(x, y, alpha, iterations):
    w = b = 0.0
    yield w, b
    for _ in range(iterations):
        error = w * x + b - y
        w, b = w - alpha * np.dot(error, x) / len(x), b - alpha * np.sum(error)
        yield w, b


@register_loop("one", "w")
def two_only_for_w(x, y, lr, epochs):
    """Apply the factor 2 of the squared error's derivative to the slope only."""
    m = c = 0.0
    yield m, c
    for _ in range(epochs):
        prediction = m * x + c
        m, c = (
            m - lr * (-2 / len(x)) * sum(x * (y - prediction)),
            c - lr * (-1 / len(x)) * sum(y - prediction),
        )
        yield m, c


@register_loop("one", "wb")
def climbs(x, y, lr, epochs):
    """Flip the sign of both gradients, which gives gradient ascent."""
    w = b = 0.0
    yield w, b
    for _ in range(epochs):
        error = y - (w * x + b)
        w, b = w - lr * np.mean(error * x), b - lr * np.mean(error)
        yield w, b


@register_loop("one", "b")
def b_climbs(x, y, lr, epochs):
    """Flip the sign of the intercept's gradient."""
    w = b = 0.0
    yield w, b
    for _ in range(epochs):
        error = y - (w * x + b)
        w += lr * np.mean(error * x)
        b -= lr * np.mean(error)
        yield w, b


@register_loop("one", "wb")
def range_stops_short(x, y, alpha, iterations):
    """Omit the last row from the gradient."""
    w, b, m = 0, 0, len(x)
    yield w, b
    for _ in range(iterations):
        dw = sum((w * x[i] + b - y[i]) * x[i] for i in range(m - 1))
        db = sum(w * x[i] + b - y[i] for i in range(m - 1))
        w, b = w - alpha * dw / m, b - alpha * db / m
        yield w, b


@register_loop("one", "wb")
def counts_from_one(x, y, alpha, iterations):
    """Omit the first row from the gradient."""
    w, b, m = 0, 0, len(x)
    yield w, b
    for _ in range(iterations):
        errors = {i: w * x[i] + b - y[i] for i in range(1, m)}
        w -= alpha * sum(error * x[i] for i, error in errors.items()) / m
        b -= alpha * sum(errors.values()) / m
        yield w, b


@register_loop("one", "wb", first_wrong_step=2)
def prediction_without_b(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        error = w * x - y
        w, b = w - rate * np.mean(error * x), b - rate * np.mean(error)
        yield w, b


@register_loop("one", "wb", first_wrong_step=2)
def prediction_made_once(x, y, rate, steps):
    w = b = 0.0
    prediction = w * x + b
    yield w, b
    for _ in range(steps):
        w -= rate * np.mean((prediction - y) * x)
        b -= rate * np.mean(prediction - y)
        yield w, b


@register_loop("one", "w", first_wrong_step=2)
def brackets_misplaced(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        w, b = w - rate * np.mean(w * x + b - y * x), b - rate * np.mean(w * x + b - y)
        yield w, b


@register_loop("one", "w")
def product_of_means(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        error = np.mean(w * x + b - y)
        w, b = w - rate * error * np.mean(x), b - rate * error
        yield w, b


@register_loop("one", "wb")
def absolute_errors(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        error = abs(w * x + b - y)
        w, b = w - rate * np.mean(error * x), b - rate * np.mean(error)
        yield w, b


@register_loop("one", "wb")
def divides_twice(x, y, alpha, iterations):
    w = b = 0.0
    yield w, b
    for _ in range(iterations):
        error = w * x + b - y
        w, b = w - alpha / len(x) * np.mean(error * x), b - alpha / len(x) * np.mean(error)
        yield w, b


@register_loop("one", "wb")
def divides_by_one_less(x, y, alpha, iterations):
    w, b, n = 0.0, 0.0, len(x) - 1
    yield w, b
    for _ in range(iterations):
        error = w * x + b - y
        w, b = w - alpha * (error @ x) / n, b - alpha * error.sum() / n
        yield w, b


@register_loop("one", "wb")
def divides_inside_the_loop(x, y, alpha, iterations):
    w, b, m = 0, 0, len(x)
    yield w, b
    for _ in range(iterations):
        dw = db = 0
        for xi, yi in zip(x, y, strict=True):
            dw += (w * xi + b - yi) * xi
            db += w * xi + b - yi
            dw /= m
            db /= m
        w, b = w - alpha * dw, b - alpha * db
        yield w, b


@register_loop("one", "wb")
def equals_plus(x, y, alpha, iterations):
    """Write `=+` for `+=`, so that only the last row contributes to the gradient."""
    w, b, m = 0, 0, len(x)
    yield w, b
    for _ in range(iterations):
        for i in range(m):
            dw = +(w * x[i] + b - y[i]) * x[i]
            db = +(w * x[i] + b - y[i])
        w, b = w - alpha * dw / m, b - alpha * db / m
        yield w, b


@register_loop("one", "wb", first_wrong_step=2)
def sums_start_outside(x, y, alpha, iterations):
    """Never reset the gradient accumulators between steps."""
    w = b = dw = db = 0
    yield w, b
    for _ in range(iterations):
        for xi, yi in zip(x, y, strict=True):
            dw += (w * xi + b - yi) * xi / len(x)
            db += (w * xi + b - yi) / len(x)
        w, b = w - alpha * dw, b - alpha * db
        yield w, b


@register_loop("one", "b")
def one_after_the_other(x, y, rate, steps):
    """Update w and b sequentially, so that the gradient of b uses the new w."""
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        w = w - rate * np.mean((w * x + b - y) * x)
        b = b - rate * np.mean(w * x + b - y)
        yield w, b


@register_loop("one", "b", first_wrong_step=2)
def b_copied_from_w(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        error = w * x + b - y
        w, b = w - rate * np.mean(error * x), w - rate * np.mean(error)
        yield w, b


@register_loop("one", "wb", first_wrong_step=2)
def weights_overwritten(x, y, rate, steps):
    w = b = 0.0
    yield w, b
    for _ in range(steps):
        error = w * x + b - y
        w = -rate * np.mean(error * x)
        b = -rate * np.mean(error)
        yield w, b


@register_loop("one", "wb", first_wrong_step=4)
def rate_halved_early(x, y, lr, epochs):
    w = b = 0.0
    yield w, b
    for epoch in range(epochs):
        if epoch == 3:
            lr /= 2
        error = w * x + b - y
        w, b = w - lr * np.mean(error * x), b - lr * np.mean(error)
        yield w, b


@register_loop("one", "w")
def column_against_row(x, y, lr, epochs):
    """Broadcast x of shape (n, 1) against y of shape (n,), which gives an (n, n) error."""
    x, w, b = x.reshape(-1, 1), 0.0, 0.0
    yield w, b
    for _ in range(epochs):
        error = w * x + b - y
        w, b = w - lr * np.mean(error * x), b - lr * np.mean(error)
        yield w, b


@register_loop("one", "wb")
def unpacked_backwards(x, y, alpha, iterations):
    """Swap the gradients of w and b."""

    def compute_gradient(w, b):
        return np.mean(w * x + b - y), np.mean((w * x + b - y) * x)

    w = b = 0.0
    yield w, b
    for _ in range(iterations):
        dw, db = compute_gradient(w, b)
        w, b = w - alpha * dw, b - alpha * db
        yield w, b


@register_loop("one", "w")
def sorted_x_in_the_product(x, y, rate, steps):
    sorted_x, w, b = np.sort(x), 0.0, 0.0
    yield w, b
    for _ in range(steps):
        error = w * x + b - y
        w, b = w - rate * np.mean(error * sorted_x), b - rate * np.mean(error)
        yield w, b


# Faulty, with several inputs


@register_loop("several", "w")
def mean_without_an_axis(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        error = x @ w + b - y
        w, b = w - lr * np.mean(error[:, None] * x), b - lr * error.mean()
        yield w, b


@register_loop("several", "wb")
def divides_by_the_columns(x, y, lr, epochs):
    m, w, b = x.shape[1], np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        error = x @ w + b - y
        w, b = w - lr * x.T @ error / m, b - lr * error.sum() / m
        yield w, b


@register_loop("several", "w", first_wrong_step=2)
def weight_decay_left_on(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        error = x @ w + b - y
        w, b = w - lr * (x.T @ error / len(y) + 0.5 * w), b - lr * error.mean()
        yield w, b


@register_loop("several", "b")
def bias_misspelt(x, y, lr, epochs):
    model = {"weights": np.zeros(x.shape[1]), "bias": 0.0}
    yield model["weights"], model["bias"]
    for _ in range(epochs):
        error = x @ model["weights"] + model["bias"] - y
        model["weights"] = model["weights"] - lr * x.T @ error / len(y)
        model["bais"] = model["bias"] - lr * error.mean()
        yield model["weights"], model["bias"]


@register_loop("several", "wb")
def updates_inside_the_row_loop(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        for row, label in zip(x, y, strict=True):
            error = row @ w + b - label
            w, b = w - lr * error * row, b - lr * error
        yield w, b


@register_loop("several", "w")
def whole_number_weights(x, y, lr, epochs):
    """Store w in an integer array, which truncates every update."""
    w, b = np.array([0] * x.shape[1]), 0.0
    yield w.copy(), b
    for _ in range(epochs):
        error = x @ w + b - y
        w[:] = w - lr * x.T @ error / len(y)
        b -= lr * error.mean()
        yield w.copy(), b


@register_loop("several", "wb")
def trains_on_a_split(x, y, lr, epochs):
    train_count = int(0.8 * len(y))
    x, y, w, b = x[:train_count], y[:train_count], np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        error = x @ w + b - y
        w, b = w - lr * x.T @ error / len(y), b - lr * error.mean()
        yield w, b


@register_loop("several", "wb")
def squeezed_into_a_range(x, y, lr, epochs):
    """Min-max scale x, and report the parameters without unscaling them."""
    x, w, b = (x - x.min(0)) / (x.max(0) - x.min(0)), np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        error = x @ w + b - y
        w, b = w - lr * x.T @ error / len(y), b - lr * error.mean()
        yield w, b


# Faulty logistic regression


@register_loop("yes-no", "wb")
def no_sigmoid(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        dz = x @ w + b - y
        w, b = w - lr * dz @ x / len(y), b - lr * dz.mean()
        yield w, b


@register_loop("yes-no", "wb", first_wrong_step=2)
def sigmoid_lacks_its_minus(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        dz = 1 / (1 + np.exp(x @ w + b)) - y
        w, b = w - lr * dz @ x / len(y), b - lr * dz.mean()
        yield w, b


@register_loop("yes-no", "wb")
def sigmoid_slope_kept(x, y, lr, epochs):
    """Multiply the error by the sigmoid's derivative, which cancels in the log loss's gradient."""
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        p = sigmoid(x @ w + b)
        dz = (p - y) * p * (1 - p)
        w, b = w - lr * dz @ x / len(y), b - lr * dz.mean()
        yield w, b


@register_loop("yes-no", "wb")
def rounds_its_predictions(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        dz = (sigmoid(x @ w + b) >= 0.5) - y
        w, b = w - lr * dz @ x / len(y), b - lr * dz.mean()
        yield w, b


@register_loop("yes-no", "wb")
def logistic_sums(x, y, lr, epochs):
    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(epochs):
        dz = sigmoid(x @ w + b) - y
        w, b = w - lr * dz @ x, b - lr * dz.sum()
        yield w, b


@register_loop("yes-no", "wb")
def returns_from_the_row_loop(x, y, alpha, iterations):
    def compute_gradient(w, b):
        dw, db = np.zeros(len(w)), 0.0
        for row, label in zip(x, y, strict=True):
            dw += (sigmoid(row @ w + b) - label) * row
            db += sigmoid(row @ w + b) - label
            return dw / len(y), db / len(y)

    w, b = np.zeros(x.shape[1]), 0.0
    yield w, b
    for _ in range(iterations):
        dw, db = compute_gradient(w, b)
        w, b = w - alpha * dw, b - alpha * db
        yield w, b
