"""The player: JavaScript that draws, and Python that prepares its data. Neither depends on Streamlit."""

from pathlib import Path

CSS = Path(__file__).with_name("player.css").read_text("utf-8")
HTML = '<div class="descent-lab">\n</div>'
