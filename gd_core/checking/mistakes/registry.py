"""The registry of known mistakes, and the decorator that adds one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from textwrap import indent

from gd_core.checking.simulation import CandidateImplementation
from gd_core.problem.data_problem import Problem

type VariantGenerator = Callable[[CandidateImplementation, Problem], Iterator[CandidateImplementation]]


@dataclass(frozen=True)
class Mistake:
    """A cause code, and the function that yields the implementations with that mistake."""

    name: str
    generate_variants: VariantGenerator


MISTAKES: list[Mistake] = []


def format_diff(wrong: str, correct: str) -> str:
    """Return a diff that replaces the code `wrong` with the code `correct`."""
    return indent(wrong, "- ") + "\n" + indent(correct, "+ ")


def register_mistake(
    name: str, wrong: str = "", correct: str = ""
) -> Callable[[VariantGenerator], VariantGenerator]:
    """Return a decorator that adds a variant generator to `MISTAKES` under the cause code `name`.

    `wrong` is code that makes the mistake and `correct` is its fix. They are the default diff of each
    variant.
    """

    def register(variants: VariantGenerator) -> VariantGenerator:
        """Add the generator `variants` to `MISTAKES`, and return it unchanged."""

        def yield_with_diff(
            candidate: CandidateImplementation, problem: Problem
        ) -> Iterator[CandidateImplementation]:
            """Yield the faulty variants of `candidate`, each with the default code diff if it has none of its own."""
            return (
                replace(variant, code_diff=variant.code_diff or format_diff(wrong, correct))
                for variant in variants(candidate, problem)
            )

        MISTAKES.append(Mistake(name, yield_with_diff))
        return variants

    return register
