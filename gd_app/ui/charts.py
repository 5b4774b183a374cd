"""Embeds the player in a Streamlit page. This is the only module that depends on both."""

from gd_app import player
from gd_app.figures import style
from gd_app.player.spec import PlayerSpec
from gd_app.ui import assets, previews


def render_figures(key: str, alt: str, figures: dict[str, style.Figure], arrangement: str = "row") -> None:
    """Render static `figures` in the layout `arrangement`, with `alt` as their alternative text."""
    render_player(key, PlayerSpec(alt, figures, arrangement))


def render_player(key: str, spec: PlayerSpec, **actions: str) -> None:
    """Mount the JavaScript player for the plots in `spec`, under the Streamlit widget `key`.

    `actions` maps the events `start`, `step` and `slide` to names in `actions.HANDLERS`.
    """
    component = assets.register_component("descent_lab", "ui/charts.js", player.HTML, player.CSS)
    plotly_url = assets.get_script_url(assets.PLOTLY_NAME)
    previews.register_previews(spec)
    data = {"key": key, "plotly": plotly_url, "actions": actions, "clickable": "start" in actions}
    component(key=key, data=spec.to_dict() | data)
