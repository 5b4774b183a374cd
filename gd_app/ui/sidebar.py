"""The sidebar that all pages share."""

from contextlib import suppress
from typing import Any

import streamlit as st

from gd_app.datasets.bundled import SOURCES
from gd_app.datasets.preparation import to_core_dataset
from gd_app.datasets.sources import SURFACE, UPLOADED, USER_SOURCE_LABELS
from gd_app.lessons import BUNDLED_LESSON, get_served_lesson
from gd_app.player.captions import describe_advanced_settings
from gd_app.session.applicability import has_two_values, is_applicable
from gd_app.session.comparison import list_applicable_optimizers
from gd_app.settings.registry import SETTINGS
from gd_app.settings.schema import MAX_RANDOM_STARTS
from gd_app.settings.values import format_value
from gd_app.tables import TableError
from gd_app.ui import lesson, state, text, widgets
from gd_core import OPTIMIZERS, SCHEDULES, InputError, Options
from gd_core.lowlevel import count_steps_per_epoch, is_named_start, resolve_start


def render_sidebar() -> None:
    """Render the experiment and dataset selectors and the descent settings."""
    settings, source = state.get_settings(), state.get_source()
    served_lesson = get_served_lesson()
    titles = {name: f"{i}. {step.title}" for i, (name, step) in enumerate(served_lesson.steps.items(), 1)}
    label, placeholder = (
        ("Experiment", "Choose one")
        if served_lesson is BUNDLED_LESSON
        else (lesson.escape_label(served_lesson.title), "Choose a step")
    )
    st.selectbox(
        label, titles, None, titles.__getitem__, placeholder=placeholder,
        **widgets.bind_widget("example", settings.example, lesson.start_step),
    )  # fmt: skip
    dataset_labels = {name: source.label for name, source in SOURCES.items()}
    dataset_labels |= {
        name: label
        for name, label in USER_SOURCE_LABELS.items()
        if name in (UPLOADED, settings.data) or (name, None) in state.get_user_sources()
    }
    st.selectbox(
        "Data",
        dataset_labels,
        format_func=dataset_labels.__getitem__,
        **widgets.bind_widget("data", settings.data, select_dataset),
    )
    render_setting_input("rate", "automatic")
    render_setting_input("steps", "until converged")
    min_starts = 0 if settings.start else 1
    st.slider(
        SETTINGS["starts"].label,
        help=SETTINGS["starts"].help,
        **widgets.bind_widget("starts", settings.random_start_count, limits=(min_starts, MAX_RANDOM_STARTS)),
    )
    st.button("New random starts", icon=":material/casino:", width="stretch", on_click=resample_random_starts)
    if settings.start:
        st.button(
            f"Clear chosen starts ({len(settings.start)})",
            width="stretch",
            on_click=set_explicit_starts,
            args=("",),
        )

    # An expander loses its state when the page changes. Passing `expanded` would change its ID on each toggle.
    was_open = st.session_state.get("is_advanced_open", False)
    expander = st.expander(
        "More settings",
        **widgets.bind_widget(
            "more", was_open, lambda is_open: st.session_state.update(is_advanced_open=is_open)
        ),
    )
    if not expander.open:
        if description := describe_advanced_settings(settings):
            text.render_caption(description)
        return
    with expander:
        has_table, options = settings.data != SURFACE, get_effective_options()
        if has_table:
            loss = options.resolve_loss_name(
                is_binary=options.model_name == "logistic" or is_classification()
            )
            render_setting_menu(
                "loss",
                [
                    name
                    for name in options.compatible_losses
                    if name != "log" or loss == "log" or has_binary_target()
                ],
                loss,
            )
            if is_applicable("loss_scale", settings):
                render_setting_input("loss_scale", "from the data")
            render_setting_input(
                "penalty", "a small one" if options.model == "network" and not settings.rate else "none"
            )
        render_setting_menu("optimizer", list_applicable_optimizers(settings))
        for name in ("beta", "beta2"):
            if is_applicable(name, settings):
                render_setting_input(name, f"{getattr(OPTIMIZERS[settings.optimizer or 'gd'], name):g}")
        render_setting_menu("schedule", list(SCHEDULES))
        if has_table:
            render_setting_input("batch", "all")
            if settings.batch:
                render_epochs_input()
            setting, is_standardized = (
                SETTINGS["standardize"],
                state.get_results().should_standardize(settings) if source else True,
            )
            st.toggle(setting.label, help=setting.help, **widgets.bind_widget("standardize", is_standardized))
        st.text_input(
            SETTINGS["start"].label, placeholder="w,b; w,b", help=SETTINGS["start"].help,
            **widgets.bind_text_input("start", "; ".join(map(format_value, settings.start)), set_explicit_starts),
        )  # fmt: skip
        for name in ("w_range", "b_range"):
            # Without a table, the ranges also set the plot's window.
            if is_applicable(name, settings) and (settings.random_start_count or not has_table):
                render_setting_input(name, "from the data" if has_table else "-5,5")
        render_setting_input("seed", "0", 0)


def render_setting_input(name: str, placeholder: str, empty_value: Any = None) -> None:
    """Render a text input for the setting `name`. Blank text sets it to `empty_value` (None is automatic)."""
    setting, value = SETTINGS[name], getattr(state.get_settings(), name)

    def apply_text(entered_text: str) -> None:
        """Parse `entered_text` and store it in the setting. Blank text stores `empty_value`."""
        state.update_settings(
            **{name: setting.parse(entered_text.strip()) if entered_text.strip() else empty_value}
        )

    widget_kwargs = widgets.bind_text_input(
        name, "" if value == empty_value else format_value(value), apply_text
    )
    st.text_input(
        setting.label, placeholder=placeholder, help=setting.help, autocomplete="off", **widget_kwargs
    )


def render_epochs_input() -> None:
    """Render a text input that sets the steps in epochs. It is blank unless they are a whole number of epochs."""
    settings, setting, epochs_text = state.get_settings(), SETTINGS["epochs"], ""
    with suppress(InputError, TableError):
        if settings.steps and state.get_source():
            row_count = len(state.get_results().data.dataset.y)
            epochs, remainder = divmod(settings.steps, count_steps_per_epoch(row_count, settings.batch))
            epochs_text = "" if remainder else str(epochs)

    def apply_text(entered_text: str) -> None:
        """Set the epochs from `entered_text`, or clear them if it is blank. Either clears the step count."""
        state.update_settings(
            steps=None, epochs=setting.parse(entered_text) if entered_text.strip() else None
        )

    widget_kwargs = widgets.bind_text_input("epochs", epochs_text, apply_text)
    st.text_input(
        setting.label, placeholder="see Steps", help=setting.help, autocomplete="off", **widget_kwargs
    )


def get_effective_options() -> Options:
    """Return the options with the model inferred from the data, or the settings if the data is unreadable."""
    with suppress(InputError, TableError):
        if state.get_source():
            return state.get_results().options
    return state.get_settings()


def is_classification() -> bool:
    """Return whether the dataset's target is treated as binary. False if the dataset is unreadable."""
    with suppress(InputError, TableError):
        if state.get_source():
            return to_core_dataset(state.get_results().data.dataset).is_binary
    return False


def has_binary_target() -> bool:
    """Return whether the target column has exactly two distinct values. False if it is unreadable."""
    with suppress(InputError, TableError):
        if state.get_source():
            return has_two_values(state.get_results().data.dataset.y)
    return False


def render_setting_menu(name: str, option_names: list[str], default: str | None = None) -> None:
    """Render a select box for the setting `name`, listing `option_names` and the current value.

    `default` is shown while the setting is unset. If it is None, an "Automatic" option is listed first.
    """
    setting, selected = SETTINGS[name], getattr(state.get_settings(), name)
    labels = {} if default else {"": "Automatic"}
    labels |= {
        key: choice.label
        for key, choice in (setting.choices or {}).items()
        if key in (*option_names, selected)
    }
    widget_kwargs = widgets.bind_widget(
        f"{name}-{widgets.hash_labels(*labels)}",
        selected or default or "",
        lambda key: state.update_settings(**{name: key or None}),
    )
    st.selectbox(setting.label, labels, format_func=labels.__getitem__, help=setting.help, **widget_kwargs)


def select_dataset(name: str) -> None:
    """Switch to the dataset `name`, and open the Data page if its file has not been uploaded."""
    state.switch_dataset(name)
    if state.get_source() is None:
        st.session_state.redirect_page = "data"


def set_explicit_starts(entered_text: str) -> None:
    """Set the explicit starts from `entered_text`, in which semicolons separate them.

    As on the command line, they replace the random starts unless the number of those was set.
    """
    start = tuple(SETTINGS["start"].parse(part) for part in entered_text.split(";") if part.strip())
    if start and state.get_source():
        state.get_results().check_starts(start)
        # A parameter name may contain a column name, which must not appear in URLs.
        if not state.get_settings().formula:
            start = tuple(
                tuple(resolve_start(state.get_results().problem, values).tolist())
                if is_named_start(values)
                else values
                for values in start
            )
    starts = state.get_settings().starts
    state.update_settings(start=start, starts=starts if start else starts or None)


def resample_random_starts() -> None:
    """Increment the seed, and enable 8 random starts if there are none."""
    settings = state.get_settings()
    state.update_settings(
        seed=(settings.seed + 1) % 2**63, starts=settings.starts if settings.random_start_count else 8
    )
