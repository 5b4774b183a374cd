"""The Prediction page's tab that predicts for every row of a file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from gd_app.datasets.prediction_inputs import (
    PredictionInputs,
    build_inputs_from_table,
    list_sheets,
    read_inputs_from_file,
)
from gd_app.datasets.sources import UPLOADED
from gd_app.formatting import csv_output
from gd_app.formatting.units import Quantity, format_count
from gd_app.session.results import SessionResults
from gd_app.tables import AmbiguousInputError, ReadOptions, TableError
from gd_app.ui import dataset_store, reading, text, uploads, widgets


def render_tab(results: SessionResults) -> None:
    """Render the uploader and the predictions for its file, or for the fitted table if there is no file."""
    data = results.data
    dataset_id = (
        dataset_store.get_datasets()[UPLOADED].id
        if results.settings.data == UPLOADED
        else results.source.label
    )
    upload_dataset_id, upload = st.session_state.get("prediction_upload", (None, None))
    if upload_dataset_id != dataset_id:  # a new dataset discards the upload
        st.session_state.pop("prediction_upload", None)
        upload = None

    def store_upload(upload: uploads.PendingUpload) -> None:
        """Store `upload` in the session as the file of inputs for the current dataset."""
        st.session_state.prediction_upload = dataset_id, upload

    def set_read_options(**choices: Any) -> None:
        """Apply the parser options `choices` to the uploaded file of inputs."""
        store_upload(replace(upload, read_options=upload.read_options | choices))

    def read_inputs(_: object) -> PredictionInputs:
        """Return the rows to predict for: those of the uploaded file, or else of the fitted table."""
        return (
            read_inputs_from_file(upload.raw, upload.name, read_options, data, upload.sheet)
            if upload
            else build_inputs_from_table(data)
        )

    row = st.container(horizontal=True, vertical_alignment="center", key="uploader")
    with row:
        uploads.render_uploader("A table of inputs", store_upload)
    if upload:
        _render_sheet_menu(results, upload, store_upload)
    read_options = ReadOptions(**upload.read_options) if upload else results.settings.read_options
    try:
        cache_key = data.dataset, upload and (upload.raw, upload.name, upload.sheet), read_options
        inputs = results.cache.get_or_compute("inputs", "Reading the inputs", cache_key, read_inputs)
    except AmbiguousInputError as error:
        with row:
            reading.render_ambiguity_prompt(error, read_options, set_read_options)
    except TableError as error:
        with row:
            text.render_callout(reading.strip_cli_flags(str(error)))
        if reading.has_cli_flag(str(error)):
            with st.container(horizontal=True):
                reading.render_read_options("inputs", read_options, set_read_options)
    else:
        with row:
            columns_note = f"It needs the columns: {', '.join(map(_describe_column, data.x))}."
            text.render_caption(columns_note, f"Now predicting for {inputs.table.name}.")
        _render_predictions(results, inputs)
    if upload:
        row.button("Use the fitted table", on_click=st.session_state.pop, args=("prediction_upload", None))


def _render_sheet_menu(
    results: SessionResults,
    upload: uploads.PendingUpload,
    store_upload: Callable[[uploads.PendingUpload], None],
) -> None:
    """Render a sheet selector if `upload` is a workbook with several sheets."""
    sheets, default_sheet = results.cache.get_or_compute(
        "input-sheets",
        "Reading the inputs",
        (results.data.dataset, upload.raw),
        lambda _: list_sheets(upload.raw, upload.name, results.data),
    )
    if len(sheets) > 1:
        widget_kwargs = widgets.bind_widget(
            f"input-sheet-{widgets.hash_labels(*sheets)}",
            upload.sheet or default_sheet,
            lambda sheet: store_upload(replace(upload, sheet=sheet, read_options={})),
        )
        st.selectbox("Sheet", sheets, width=240, **widget_kwargs)


def _describe_column(quantity: Quantity) -> str:
    """Return the column's name, with its unit if the table stores it on another scale."""
    unit = (quantity.column.prefix + quantity.column.suffix).strip()
    return f"{quantity.name} ({unit})" if quantity.factor != 1 else quantity.name


def _render_predictions(results: SessionResults, inputs: PredictionInputs) -> None:
    """Render the download button for the predictions at `inputs`, and a preview of the first rows."""
    fit, y, x, preview = results.fit, results.data.y, inputs.x, inputs.preview_cells
    unusable_count = int(pd.isna(x).any(axis=1).sum())
    st.download_button(
        f"Download predictions for {format_count(len(x) - unusable_count, 'row')}",
        lambda: csv_output.to_csv(csv_output.build_prediction_table(fit, inputs.format_cells(), x, y),
        *inputs.csv_style),
        "predictions.csv", icon=":material/download:", type="primary", on_click="ignore",
    )  # fmt: skip
    target = y.to_predicted_quantity(fit.problem)

    def format_value(cell: Any) -> str:
        """Format one preview cell: a float as a prediction in the target's unit, and a missing value as ""."""
        if pd.isna(cell):
            return ""
        return target.format_rounded(cell / y.factor) if isinstance(cell, float) else str(cell)

    preview_table = csv_output.build_prediction_table(fit, preview, x[: len(preview)], y)
    text.render_table(list(preview_table.columns), preview_table.map(format_value).to_numpy().tolist())
    notes = list(map(reading.strip_cli_flags, inputs.notes))
    if unusable_count:
        notes.append(
            f"No prediction for {format_count(unusable_count, 'row')} with a missing, unreadable or unknown input."
        )
    if inputs.cells.shape[1] > preview.shape[1]:
        notes.append(f"The download has all {inputs.cells.shape[1]} of the file's columns.")
    text.render_caption(*notes)
