"""Headlines, legends and captions of the player, shared by the app and the HTML export."""

from collections.abc import Sequence

from gd_app.datasets.bundled import SOURCES
from gd_app.figures import style
from gd_app.formatting import descriptions
from gd_app.formatting.endpoints import have_distinct_endpoints
from gd_app.formatting.units import format_count, format_number
from gd_app.session.comparison import ComparedRun, get_current_fit
from gd_app.session.results import SessionResults
from gd_app.session.view import RunSeries
from gd_app.settings.links import from_query
from gd_app.settings.registry import SETTINGS
from gd_app.settings.schema import DEFAULTS, Settings
from gd_app.settings.values import format_value
from gd_core import Fit
from gd_core.analysis import SURFACE_ROW_COUNT, TiltedPlane

type LegendItem = tuple[list[str], str]  # colours, and their label

# The controls under "More settings", without the chosen starts, which have a button of their own.
ADVANCED_SETTINGS = (
    *("loss", "loss_scale", "penalty", "optimizer", "beta", "beta2", "schedule", "batch"),
    *("standardize", "w_range", "b_range", "seed"),
)


def describe_advanced_settings(settings: Settings) -> str:
    """Return a sentence that lists the advanced settings that are not at their defaults, or "".

    The ranges of the random starts that come with a bundled dataset count as defaults.
    """
    suggested = from_query(SOURCES[settings.data].default_query) if settings.data in SOURCES else DEFAULTS
    parts = []
    for name in ADVANCED_SETTINGS:
        setting, value = SETTINGS[name], getattr(settings, name)
        if value == getattr(DEFAULTS, name):
            continue
        if name in ("w_range", "b_range"):
            if value == getattr(suggested, name):
                continue
            shown = " to ".join(format_number(limit, 12) for limit in value)
        elif isinstance(value, bool):
            shown = "on" if value else "off"
        else:
            shown = setting.choices[value].label if setting.choices else format_value(value)
        parts.append(f"{setting.label}: {shown}.")
    constraints = [f"{name} = {format_value(value)}" for name, value in settings.fixed] + [
        f"{name} {relation} {format_value(limit)}"
        for name, limits in settings.bounds
        for relation, limit in zip("≥≤", limits, strict=True)
        if limit is not None
    ]
    if constraints:
        parts.append(f"Constraints: {', '.join(constraints)}.")
    return " ".join(parts)


def describe_loss_gap(results: SessionResults, fit: Fit) -> str:
    """Return how far an unconverged `fit` is above a minimum whose loss prints the same, or ""."""
    if fit.status not in ("unfinished", "stalled"):
        return ""
    for valley in results.view.valleys:
        if fit.loss > valley.loss and format_number(fit.loss) == format_number(valley.loss):
            return (
                f"The {descriptions.get_objective_name(fit.problem)} is only "
                f"{fit.loss - valley.loss:.1g} above the minimum."
            )
    return ""


def build_headline(results: SessionResults, compared_runs: Sequence[ComparedRun]) -> tuple[str, str]:
    """Return the title and the details that summarize the descent above its animation.

    `compared_runs` holds the runs with saved settings and the current one, and is empty if none is saved.
    """
    if len(compared_runs) > 1:
        return descriptions.describe_comparison([compared.fit for compared in compared_runs])
    fit = get_current_fit(results)
    last_step = (
        compared_runs[0].series.last_step
        if compared_runs
        else max(series.last_step for series in results.view.series if not series.is_pinned)
    )
    location = results.view.parameter_display.format_parameters(
        fit.best.convert_iterates(results.problem.space)[:, -1:], results.view.axes
    )
    title, details = descriptions.describe_runs(fit, last_step, location)
    return title, f"{details} {describe_loss_gap(results, fit)}".strip()


def build_legend(results: SessionResults, comparison: Sequence[RunSeries]) -> list[LegendItem]:
    """Return the legend items: one per run of `comparison`, else one per valley, else one for all runs."""
    all_series, valleys = comparison or results.view.series, results.view.valleys
    labelled_items = [
        ([style.get_run_colour(series.colour)], series.label)
        for series in all_series
        if comparison or series.is_pinned
    ]
    if comparison:
        return labelled_items
    colours = [series.colour for series in all_series if not series.is_pinned]
    if len(valleys) < 2:
        used_colours = list(dict.fromkeys(map(style.get_run_colour, colours)))
        return [
            (
                used_colours,
                f"{format_count(len(colours), 'run')}: {descriptions.describe_method(results.fit)}",
            ),
            *labelled_items,
        ]
    names = {i: f"Valley {valley.name}" for i, valley in enumerate(valleys)} | {None: "No valley"}
    return [
        ([style.get_run_colour(colour)], f"{name}: {format_count(colours.count(colour), 'run')}")
        for colour, name in names.items()
        if colour in colours
    ] + labelled_items


def list_comparison_headings(results: SessionResults) -> list[str]:
    """Return the column headings of the table of compared runs."""
    return [
        "From the same start",
        "Status",
        "Steps needed",
        f"Final {descriptions.get_objective_name(results.problem)}",
    ]


def format_comparison_row(compared: ComparedRun) -> list[str]:
    """Return the cells of `compared` under the headings of `list_comparison_headings`."""
    fit = compared.fit
    lower_bound = f"over {fit.steps:,}" if fit.status == "unfinished" else ""
    return [
        descriptions.describe_method(fit),
        fit.status,
        lower_bound if fit.steps_needed is None else f"{fit.steps_needed:,}",
        "" if fit.status == "diverged" else descriptions.format_loss(fit.problem, fit.loss, 7),
    ]


def describe_plot_key(results: SessionResults, clickable: bool = True) -> str:
    """Return the caption that explains the markers, the controls and the plotted plane."""
    has_star = any(series.has_user_start for series in results.view.series)
    markers = f"○ start, {'☆ your start, ' if has_star else ''}● run, ◇ bottom of a valley (local minimum)."
    surface_hint, click_target = "Drag the surface to turn it.", "the map"
    if results.problem.parameter_count == 1:
        surface_hint, click_target = "With one free weight the surface is a curve.", "its plot"
    sentences = [markers, surface_hint]
    if clickable:
        sentences.append(f"Click {click_target} to start a run there.")
    if isinstance(results.view.plane, TiltedPlane):
        sentences.append("This is the plane through valleys A, B and C. All else is projected onto it.")
    elif results.problem.parameter_count > 2:
        sentences.append("This is a slice through the best fit, and the paths are projections onto it.")
    if not results.problem.is_convex and any(
        have_distinct_endpoints(results.problem, v.runs) for v in results.view.valleys
    ):
        sentences.append("A run that ends far from its valley's mark has the same curve from other weights.")
    if names := _find_valleys_outside_map(results):
        sentences.append(f"Outside the map: {'valley' if len(names) == 1 else 'valleys'} {', '.join(names)}.")
    return " ".join(
        filter(None, [*sentences, describe_constraints(results), describe_sampling(results, "The surface")])
    )


def describe_constraints(results: SessionResults) -> str:
    """Return sentences on the fixed parameters and the shading of the bounds, or "" if there are neither."""
    space = results.problem.space
    fixed_values = ", ".join(f"{name} = {format_number(value, 12)}" for name, value in space.fixed.items())
    sentences = [f"Fixed: {fixed_values}."] if fixed_values else []
    if space.user_bounds:
        sentences.append("Any grey region is outside the bounds.")
    return " ".join(sentences)


def explain_several_starts(results: SessionResults) -> str:
    """Return the reason to use several starts, as it applies to the session's objective."""
    name = descriptions.get_objective_name(results.problem)
    reason = (
        "A run takes each step (iteration) downhill from where it is, and settles in a nearby valley, which need "
        "not be the deepest (the global minimum)."
    )
    if results.problem.is_convex:
        return (
            f"{reason} This {name} is convex, a single bowl, so one start would do. "
            "Choose Two valleys above to see the start decide."
        )
    reason += " So we try several and keep the lowest."
    if len(results.view.valleys) > 1:
        return f"{reason} This {name} is not convex: it has more than one valley."
    return f"{reason} Only a convex {name}, a single bowl, is sure to have no second valley."


def _find_valleys_outside_map(results: SessionResults) -> list[str]:
    """Return the names of the valleys whose minima lie outside the contour map."""
    plane = results.view.plane
    if isinstance(plane, TiltedPlane):  # its caption names the three valleys that are marked
        return []
    fractions = plane.to_window_fractions(plane.to_plane(results.view.minima))
    is_outside = ((fractions < 0) | (fractions > 1)).any(axis=0)
    return [valley.name for valley, outside in zip(results.view.valleys, is_outside, strict=True) if outside]


def describe_sampling(results: SessionResults, subject: str) -> str:
    """Return a sentence saying that `subject` uses a sample of the rows, or "" if it uses all."""
    sample = results.problem.sample_problem(SURFACE_ROW_COUNT)
    return "" if sample is results.problem else f"{subject} uses a sample of {len(sample.y):,} rows."
