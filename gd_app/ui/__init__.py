"""Streamlit components and session-state helpers that the pages share."""
