"""Uploading and pasting tables. An invalid file is reported beside the uploader and changes no state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gd_app.tables import MAX_MEGABYTES, AmbiguousInputError, ReadOptions, TableError
from gd_app.ui import assets, browser_storage, dataset_store, reading, server, state, text
from gd_core import InputError

FORMATS_HELP = f"CSV, TSV, TXT, XLSX, XLS or ODS, up to {MAX_MEGABYTES} MB."


@dataclass
class PendingUpload:
    """An uploaded file, with the parser options chosen for it."""

    raw: bytes
    name: str
    read_options: dict[str, Any] = field(default_factory=dict)
    error_message: str = ""
    sheet: str | None = None  # None is the workbook's default sheet


def render_uploader(label: str, on_upload: Callable[[PendingUpload], object]) -> None:
    """Render a file uploader that calls `on_upload` once per file, even if the browser resends it."""
    upload_count = st.session_state.setdefault("upload_count", 0)
    key = f"upload-{label}-{upload_count}"

    def handle_upload() -> None:
        """Pass a new file to `on_upload`, free Streamlit's copy, and reset the uploader by changing its key."""
        if upload_count == st.session_state.upload_count and (file := st.session_state[key]):
            st.session_state.upload_count += 1
            server.delete_upload(file.file_id)
            on_upload(PendingUpload(file.getvalue(), file.name))

    st.file_uploader(
        label, key=key, on_change=handle_upload, help=FORMATS_HELP, max_upload_size=MAX_MEGABYTES
    )


def render_upload_controls(row: DeltaGenerator) -> None:
    """Render the upload and paste controls in `row`, and below it any upload error and the undo button."""
    with row, st.container(horizontal=True, vertical_alignment="center", width="content", key="uploader"):
        # First in a right-aligned row, so that it never appears where Upload or Paste has just been clicked.
        if dataset_store.get_datasets() or "prediction_upload" in st.session_state:
            st.button(
                "Forget my data", icon=":material/delete:", type="tertiary",
                on_click=state.defer_action(dataset_store.delete_user_data),
                help="Delete your tables and edits from this tab and from the server. This cannot be undone.",
            )  # fmt: skip
        render_uploader("Use your own table", _open_upload)
        with st.popover("Paste cells", icon=":material/content_paste:"), st.form("paste", border=False):
            key = f"pasted-{st.session_state.upload_count}"
            st.text_area("Cells copied from a spreadsheet", key=key, height=200)
            st.form_submit_button("Use these cells", on_click=_open_pasted_text, args=(key,))
        with st.container(key="paste-script"):
            script_url = assets.get_script_url("ui/uploads.js")
            st.html(f'<script>import("{script_url}");</script>', unsafe_allow_javascript=True)
    with st.container():
        if st.session_state.pop("should_show_deletion_notice", False):
            text.render_callout(
                "Your tables and edits were deleted from this tab and from the server.", "success"
            )
        _render_upload_error()
        if (
            user_dataset := dataset_store.get_datasets().get(dataset_store.REPLACED_SLOT)
        ) and user_dataset is not dataset_store.get_current_dataset():
            with st.container(horizontal=True, vertical_alignment="center"):
                text.render_caption(f"Your edits to {user_dataset.label} are set aside.")
                st.button(
                    "Undo the replacement",
                    icon=":material/undo:",
                    on_click=dataset_store.restore_replaced_dataset,
                )
        if (user_dataset := dataset_store.get_current_dataset()) and not browser_storage.is_stored(
            user_dataset
        ):
            text.render_callout(
                "This tab has no room to store the table. After a reload, give it again.", "note"
            )


def render_missing_file_page() -> None:
    """Render the page that requests a file when the settings refer to one that the session lacks."""
    st.title("Your own table", anchor=False)
    with st.container(key="no-file"):
        text.render_lead(
            "The file is needed.",
            "A link holds settings, never data or edits to it. Give the file here, and they are applied to it.",
        )
    render_upload_controls(st.container())


def _open_pasted_text(key: str) -> None:
    """Open the text of the widget `key` as a table."""
    if key != f"pasted-{st.session_state.upload_count}":  # a repeated submission
        return
    _open_upload(PendingUpload(st.session_state[key].encode(), "The pasted table"))
    if not st.session_state.rejected_upload:
        # A new key clears the text area, whose content the browser sends with each request.
        st.session_state.upload_count += 1


def _open_upload(upload: PendingUpload) -> None:
    """Make `upload` the current dataset, or store its error in the session state for display."""
    st.session_state.rejected_upload = None
    try:
        dataset_store.open_file(upload.raw, upload.name, upload.read_options)
    except (InputError, TableError) as error:
        upload.error_message = str(error)
        st.session_state.rejected_upload = upload, state.get_settings()


def _render_upload_error() -> None:
    """Render the last upload's error until the settings change, with parser options for a retry."""
    upload, settings = st.session_state.get("rejected_upload") or (None, None)
    if upload is None or settings != state.get_settings():
        st.session_state.rejected_upload = None
        return

    def retry(**read_options: Any) -> None:
        """Open the rejected upload again, with `read_options` added to its parser options."""
        _open_upload(PendingUpload(upload.raw, upload.name, upload.read_options | read_options))

    with st.container(horizontal=True, vertical_alignment="center"):
        text.render_callout(reading.strip_cli_flags(upload.error_message))
        if reading.has_cli_flag(upload.error_message):
            reading.render_read_options("rejected", ReadOptions(**upload.read_options), retry)


@contextmanager
def render_input_errors() -> Iterator[None]:
    """Catch and render input errors raised in the block. For an ambiguous file, also render the choices."""
    try:
        yield
    except AmbiguousInputError as error:
        reading.render_ambiguity_prompt(
            error, state.get_settings().read_options, dataset_store.update_read_options
        )
    except (InputError, TableError) as error:
        text.render_callout(reading.strip_cli_flags(str(error)), "error")
