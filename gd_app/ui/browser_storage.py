"""Synchronizes the user's datasets with the tab's sessionStorage, so that they survive a reload or session expiry."""

from uuid import uuid4

import streamlit as st

from gd_app.datasets import serialization
from gd_app.datasets.sources import USER_SOURCE_LABELS
from gd_app.datasets.user_dataset import UserDataset
from gd_app.ui import assets, dataset_store

COMPONENT_KEY = "browser_storage"


def sync_datasets() -> None:
    """Send the browser the datasets to store, or request the stored ones if this session has none."""
    tables, files, remaining_size = {}, {}, serialization.MAX_STORAGE_CHARACTERS
    sent_ids = st.session_state.setdefault("sent_dataset_ids", set())
    # The replaced dataset is last, so it is stored only if space remains.
    for slot in (*USER_SOURCE_LABELS, dataset_store.REPLACED_SLOT):
        user_dataset = dataset_store.get_datasets().get(slot)
        if (
            user_dataset
            and (packed_file := serialization.encode_file(user_dataset))
            and len(packed_file) <= remaining_size
        ):
            tables[slot], remaining_size = (
                serialization.serialize_metadata(user_dataset),
                remaining_size - len(packed_file),
            )
            if user_dataset.id not in sent_ids:
                files[user_dataset.id] = packed_file
    st.session_state.sent_dataset_ids = {table["id"] for table in tables.values()}
    data = {
        "version": serialization.VERSION,
        "session": st.session_state.setdefault("storage_session_id", uuid4().hex),
        "isEmpty": not dataset_store.get_datasets(),
        "wasDeleted": st.session_state.get("is_user_data_deleted", False),
        "tables": tables,
        "files": files,
    }
    assets.register_component(COMPONENT_KEY, "ui/browser_storage.js")(
        key=COMPONENT_KEY,
        data=data,
        on_restored_change=_restore_datasets,
        on_missing_change=lambda: st.session_state.sent_dataset_ids.clear(),
        on_full_change=lambda: st.session_state.update(
            unstored_dataset_ids=set(st.session_state.sent_dataset_ids)
        ),
    )


def is_stored(user_dataset: UserDataset) -> bool:
    """Return whether `user_dataset` is small enough to store and the browser has not reported a full quota."""
    return serialization.encode_file(
        user_dataset
    ) is not None and user_dataset.id not in st.session_state.get("unstored_dataset_ids", ())


def _restore_datasets() -> None:
    """Load the datasets that the browser returned, unless the session has some or the user deleted them."""
    if not dataset_store.get_datasets() and not st.session_state.get("is_user_data_deleted"):
        for slot, user_dataset in serialization.restore_datasets(
            st.session_state[COMPONENT_KEY].get("restored")
        ).items():
            dataset_store.store_dataset(slot, user_dataset)
            st.session_state.sent_dataset_ids.add(user_dataset.id)
