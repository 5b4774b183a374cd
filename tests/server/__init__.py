"""Tests that drive a Streamlit server over its protocol."""
