"""Reuse of the least-squares search, which ignores the penalty, among fits that differ only in their penalty."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gd_core.arrays import Array, Indices
from gd_core.dataset import Dataset
from gd_core.descent import Progress
from gd_core.formula.model import FormulaModel
from gd_core.solver.initialization.adaptive_sampling import search_all_rows

_cached_searches: ContextVar[dict[Hashable, tuple[Array, Indices]] | None] = ContextVar(
    "cached_searches", default=None
)


@contextmanager
def cache_searches() -> Iterator[None]:
    """Keep the results of `search_dataset` in this thread until the block ends."""
    with _cached_searches.set({}):
        yield


def search_dataset(
    formula: FormulaModel, dataset: Dataset, seed: int, progress: Progress | None
) -> tuple[Array, Indices]:
    """Return `search_all_rows` on `dataset`. Inside `cache_searches`, an unbounded search runs only once."""
    x, y, weights = dataset.x, dataset.y, dataset.row_weights
    if (cache := _cached_searches.get()) is None or formula.bounds:
        return search_all_rows(formula, x, y, seed, progress, row_weights=weights)
    contents = [values.tobytes() for values in (x, y, weights) if values is not None]
    key = formula.tree, formula.names, tuple(formula.inputs.items()), seed, *contents
    if key not in cache:
        cache[key] = search_all_rows(formula, x, y, seed, progress, row_weights=weights)
    return cache[key]
