"""Functions that build plotly figures, as plain dictionaries, from results. None depends on Streamlit."""
