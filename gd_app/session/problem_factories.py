"""Construction of a session's problem: a model of a table, or a function to minimize."""

from dataclasses import dataclass, replace

from gd_app.caching.cache import SessionCache
from gd_app.datasets.preparation import infer_model_from_target, prepare_table_problem
from gd_app.datasets.selection import DataSelection
from gd_app.datasets.sources import DataSource
from gd_app.settings.links import from_query
from gd_core import Options
from gd_core.lowlevel import Problem, prepare_function_problem, validate_function_options


@dataclass(frozen=True, eq=False)
class TableProblemFactory:
    """Prepares the problem of fitting a model to the selected columns in `data`."""

    data: DataSelection
    cache: SessionCache

    def apply_defaults(self, options: Options) -> Options:
        """Return `options` with the model that the target column implies, if they set none."""
        return infer_model_from_target(options, self.data.dataset)

    def prepare_problem(self, slot: str, options: Options) -> Problem:
        """Return the problem for `options`, cached in `slot`."""
        dataset = self.data.dataset
        cache_key = prepare_table_problem, dataset, options.get_problem_key(dataset.x.shape[1])
        return self.cache.get_or_compute_shared(
            slot, "Preparing", cache_key, lambda progress: prepare_table_problem(dataset, options, progress)
        )


@dataclass(frozen=True, eq=False)
class FunctionProblemFactory:
    """Prepares the problem of minimizing a formula, with no table."""

    source: DataSource
    cache: SessionCache

    def apply_defaults(self, options: Options) -> Options:
        """Return `options` with the default formula of `source`, if they set none."""
        return replace(options, formula=options.formula or from_query(self.source.default_query).formula)

    def prepare_problem(self, slot: str, options: Options) -> Problem:
        """Return the problem for `options`, cached in `slot`. Raises InputError for an option that needs a table."""
        validate_function_options(options)
        cache_key = prepare_function_problem, options.formula, options.w_range, options.b_range
        return self.cache.get_or_compute_shared(
            slot, "Exploring", cache_key, lambda _: prepare_function_problem(options.formula or "", options)
        )
