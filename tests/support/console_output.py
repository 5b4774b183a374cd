"""Descent loops that print in the styles that learners use. They are model-written, and use nothing of the product."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd


class Iteration(NamedTuple):
    number: int  # as the loop counts
    w: np.ndarray | float
    b: float
    loss: float
    dw: np.ndarray | float
    db: float


@dataclass(frozen=True)
class Program:
    x: np.ndarray  # (rows, inputs)
    y: np.ndarray
    rate: float
    step_count: int
    start: tuple
    optimizer: str = "gd"
    is_logistic: bool = False
    fault: str | None = None
    interval: int = 1  # it prints every `interval` steps
    first_number: int = 0
    prints_before_update: bool = False
    prints_loss_before_update: bool = False
    prints_last_step: bool = False
    decimals: int = 6

    def compute_loss_and_gradient(self, theta):
        design = np.column_stack([self.x, np.ones(len(self.y))])
        z = design @ theta
        errors = (1 / (1 + np.exp(-z)) if self.is_logistic else z) - self.y
        loss = np.mean(np.logaddexp(0, z) - self.y * z) if self.is_logistic else np.mean(errors**2) / 2
        gradient = design.T @ errors / len(self.y)
        if self.fault == "cost-factor":
            gradient = gradient / 2
        elif self.fault == "b-not-updated":
            gradient[-1] = 0
        elif self.fault == "missing-x":
            gradient[:] = gradient[-1]
        elif self.fault == "b-step-too-short":  # not among the known mistakes
            gradient[-1] *= 0.3
        return loss, gradient

    def run(self):
        """Return the iterations that it prints, and the final parameters."""
        theta, mean, squares, printed = np.array(self.start, dtype=float), 0, 0, []
        for index in range(self.step_count):
            loss, gradient = self.compute_loss_and_gradient(theta)
            previous, direction = theta, gradient
            if self.optimizer == "momentum":
                direction = mean = 0.9 * mean + gradient
            elif self.optimizer == "adam":
                mean, squares = 0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
                power = np.inf if self.fault == "no-bias-correction" else index + 1
                direction = mean / (1 - 0.9**power) / (np.sqrt(squares / (1 - 0.999**power)) + 1e-8)
            theta = theta - self.rate * direction
            number = index + self.first_number
            if number % self.interval == 0 or (self.prints_last_step and index == self.step_count - 1):
                if not (self.prints_before_update or self.prints_loss_before_update):
                    loss = self.compute_loss_and_gradient(theta)[0]
                point = previous if self.prints_before_update else theta
                printed.append(Iteration(number, *split_parameters(point), loss, *split_parameters(gradient)))
        return printed, split_parameters(theta)

    def format_numbers(self, values):
        """Format a scalar with an f-string, and an array as numpy prints it once it is rounded."""
        return str(np.round(values, self.decimals)) if np.ndim(values) else f"{values:.{self.decimals}f}"

    def capture_output(self, style):
        with redirect_stdout(io.StringIO()) as output:
            STYLES[style](self, *self.run())
        return output.getvalue()


def split_parameters(theta):
    return (float(theta[0]) if len(theta) == 2 else theta[:-1]), float(theta[-1])


STYLES = {}
UNNUMBERED_STYLES = set()


def register_style(is_numbered=True):
    def register(function):
        name = function.__name__.removeprefix("print_")
        STYLES[name] = function
        if not is_numbered:
            UNNUMBERED_STYLES.add(name)
        return function

    return register


@register_style()
def print_labelled_with_final_line(program, iterations, final):
    show = program.format_numbers
    for row in iterations:
        print(f"Epoch {row.number}: w = {show(row.w)}, b = {show(row.b)}, loss = {row.loss:.4f}")
    print(f"Final: w = {final[0]}, b = {final[1]}")


@register_style()
def print_labelled_with_initial_line(program, iterations, final):
    show = program.format_numbers
    print("Initial: w = {}, b = {}".format(*split_parameters(np.array(program.start))))
    for row in iterations:
        print(f"Iteration {row.number:,}/{program.step_count:,} | b={show(row.b)} | w={show(row.w)}")


@register_style()
def print_banner_and_summary(program, iterations, final):
    print("$ python train.py\n" + "=" * 40)
    print(f"Loaded {len(program.y)} rows, shape {program.x.shape}")
    print(f"Starting gradient descent: lr = {program.rate}, iterations = {program.step_count}")
    print("Learning w and b...")
    for row in iterations:
        print(row.number, row.w, row.b, row.loss)
    print("Done in 0.42 s (3 warnings)")
    print(f"sklearn: w = {np.round(final[0] + 0.3, 3)}, b = {final[1] - 0.2:.3f}")
    print("For x = 3.5 we predict 4519.77\nFor x = 7.0 we predict 45342.45")


@register_style()
def print_loss_first(program, iterations, final):
    for row in iterations:
        print(row.number, *map(program.format_numbers, (row.loss, row.w, row.b)))


@register_style()
def print_step_last(program, iterations, final):
    for row in iterations:
        print(row.b, row.loss, row.w, row.number, sep="\t")


@register_style()
def print_theta_with_intercept_first(program, iterations, final):
    for row in iterations:
        print(f"iter {row.number} cost {row.loss:.3f} theta:", np.append(row.b, row.w)[:, None])
    print("Theta found by gradient descent:", np.append(final[1], final[0]))


@register_style()
def print_gradients_in_scientific_notation(program, iterations, final):
    with np.printoptions(precision=program.decimals):
        for row in iterations:
            w = row.w if np.ndim(row.w) else f"{row.w: 0.{program.decimals}e}"
            print(
                f"Iteration {row.number:4}: Cost {row.loss:0.2e} dj_dw: {row.dw}, dj_db: {row.db: 0.3e}",
                f"w: {w}, b:{row.b: 0.5e}",
            )
        print(f"(w,b) found by gradient descent: ({final[0]},{final[1]:8.4f})")


@register_style()
def print_several_lines_per_step(program, iterations, final):
    show = program.format_numbers
    w, b = split_parameters(np.array(program.start))
    print(f"Initial parameters\n  weight: {w}\n  bias: {b}")
    for row in iterations:
        print(f"--- Epoch [{row.number}/{program.step_count}] ---")
        print(f"  weight: {show(row.w)}\n  bias: {show(row.b)}\n  loss: {row.loss:,.2f}\n")
    print(f"Final parameters\n  weight: {show(final[0])}\n  bias: {show(final[1])}")


@register_style()
def print_log_records(program, iterations, final):
    for index, row in enumerate(iterations):
        timestamp = f"2031-03-09 14:{index // 60:02}:{index % 60:02},{index * 37 % 1000:03}"
        print(
            f"{timestamp} INFO step={row.number} lr={program.rate} w={row.w} b={round(row.b, program.decimals)}"
        )


@register_style()
def print_table_with_header(program, iterations, final):
    weight_names = [f"w{index + 1}" for index in range(program.x.shape[1])]
    print(" | ".join(["step", "cost", "b", *weight_names]) + "\n" + "-" * 40)
    for row in iterations:
        print(
            " | ".join([str(row.number), *map(program.format_numbers, [row.loss, row.b, *np.ravel(row.w)])])
        )


@register_style()
def print_same_statement_around_the_loop(program, iterations, final):
    print(0, *split_parameters(np.array(program.start)))
    for row in iterations:
        print(row.number, row.w, row.b)
    print(program.step_count, *final)


@register_style()
def print_frame_with_step_column(program, iterations, final):
    rows = [[row.number, row.loss, *np.ravel(row.w), row.b] for row in iterations]
    weight_names = [f"w{index + 1}" for index in range(program.x.shape[1])]
    with pd.option_context("display.max_rows", 10, "display.max_columns", None, "display.width", 200):
        print(pd.DataFrame(rows, columns=["epoch", "loss", *weight_names, "b"]))


@register_style(is_numbered=False)
def print_frame_with_default_names(program, iterations, final):
    with pd.option_context("display.max_rows", 10, "display.max_columns", None, "display.width", 200):
        print(pd.DataFrame([[*np.ravel(row.w), row.b, row.loss] for row in iterations]))


@register_style(is_numbered=False)
def print_truncated_array(program, iterations, final):
    print(f"history after {program.step_count} steps:")
    with np.printoptions(threshold=20, precision=program.decimals):
        print(repr(np.array([np.append(row.w, row.b) for row in iterations])))


@register_style(is_numbered=False)
def print_list_of_tuples(program, iterations, final):
    print("lr:", program.rate)
    print([(row.w, np.float64(row.b), row.loss) for row in iterations])


@register_style(is_numbered=False)
def print_rounded_arrays(program, iterations, final):
    print(np.round(np.roll(program.start, 1), program.decimals))
    for row in iterations:
        print(np.append(row.b, row.w).round(program.decimals))


@register_style(is_numbered=False)
def print_labelled_without_steps(program, iterations, final):
    for row in iterations:
        print(f"slope {program.format_numbers(row.w)} intercept {row.b:.{program.decimals + 2}f}")
    print(f"true slope {np.round(final[0] + 0.5)} intercept 3")
