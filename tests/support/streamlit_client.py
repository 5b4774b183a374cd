"""A browserless client that uses Streamlit's WebSocket protocol to drive a local server."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urljoin

import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect
from websockets.typing import Subprotocol

# The server closes an idle connection after a few seconds, which would race with its reuse by an upload.
CLOSE_HEADER = {"Connection": "close"}


class StreamlitClient(ExitStack):
    """One session on the server at `address`, with the text, widgets and figures of its latest rerun.

    Methods that trigger a rerun wait for it to finish and return its duration in seconds.
    """

    def __init__(self, address: str) -> None:
        super().__init__()
        self.address, self.http = address, self.enter_context(requests.Session())
        self.http.get(f"{address}/_stcore/health", headers=CLOSE_HEADER, timeout=60)
        self.token = self.http.cookies["_streamlit_xsrf"]
        self.socket = self.enter_context(
            connect(
                f"{address.replace('http', 'ws')}/_stcore/stream",
                subprotocols=[Subprotocol("streamlit"), Subprotocol(self.token)],
                additional_headers={"Cookie": f"_streamlit_xsrf={self.token}"},
                open_timeout=60,
                max_size=None,
                max_queue=None,  # with a full receive queue, closing would block for ten seconds
            )
        )
        self.page = self.query = self.session = self.text = self.code = ""
        self.widgets: dict[str, str] = {}  # label → id
        self.figures: list[str] = []
        self.player_spec: dict[str, Any] = {}  # spec of the page's player that has sliders
        self.action_queue: dict[str, Any] = {}  # the queue's widget ID and session ID
        self.previews: dict[str, str] = {}  # name → cache key of each fetched preview sweep
        self.sent_widget_states: tuple[WidgetState, ...] = ()
        self.received_byte_count = 0
        self.allows_error_messages = False  # whether a page may reject its settings

    def open(
        self, page: str, query: str | None = None, *widget_states: WidgetState, back: bool = False
    ) -> float:
        """Navigate to `page`, keeping the current query string if `query` is None.

        `widget_states` are the values that the browser's widgets still hold. `back` marks the request as
        history navigation.
        """
        self.page, self.query = page, self.query if query is None else query
        return self._run_script(*widget_states, is_history_navigation=back)

    def type(self, label: str, text: str) -> float:
        """Set the widget with `label` to `text` and rerun."""
        return self._run_script(WidgetState(id=self.widgets[label], string_value=text))

    def press(self, label: str) -> float:
        """Click the button with `label` and rerun."""
        return self._run_script(WidgetState(id=self.widgets[label], trigger_value=True))

    def release_slider(self, index: int) -> float:
        """Release the player's first slider at its value number `index` and rerun."""
        return self._run_script(self.build_slide_state(index))

    def build_slide_state(self, index: int) -> WidgetState:
        """Return the action queue after the first slider is released at its value number `index`."""
        entry = {
            "id": time.monotonic_ns(),
            "session": self.action_queue["session"],
            "action": self.player_spec["actions"]["slide"],
            "value": [0, self.player_spec["sliders"][0]["values"][index]],
        }
        return WidgetState(id=self.action_queue["id"], json_value=json.dumps({"queue": [entry]}))

    def fetch(self, sweep_name: str, seconds: float) -> bool:
        """Request a preview sweep, as the player does. Return whether it arrived within `seconds`."""
        cache_key = self.player_spec["previewKeys"][sweep_name]
        with suppress(requests.Timeout):
            url = f"{self.address}/previews/{sweep_name}/{cache_key}"
            try:
                response = self.http.get(url, timeout=max(seconds, 0.001))
            except requests.ConnectionError:
                # The server may close an idle connection, so a browser retries once.
                response = self.http.get(url, timeout=max(seconds, 0.001))
            response.raise_for_status()
            self.previews[sweep_name] = cache_key
        return self.previews.get(sweep_name) == cache_key

    def upload_file(self, name: str, content: bytes, label: str = "Use your own table") -> float:
        """Upload `content` as file `name`. Return the seconds from the end of the transfer to the rendered page."""
        request = {"request_id": name, "file_names": [name], "session_id": self.session}
        self.socket.send(BackMsg(file_urls_request=request).SerializeToString())
        while not (message := self._receive_message()).HasField("file_urls_response"):
            pass
        urls = message.file_urls_response.file_urls[0]
        target, headers = urljoin(self.address, urls.upload_url), {"X-Xsrftoken": self.token} | CLOSE_HEADER
        self.http.put(target, files={"file": (name, content)}, headers=headers, timeout=60).raise_for_status()
        state = WidgetState(id=self.widgets[label])
        state.file_uploader_state_value.uploaded_file_info.add(
            name=name, size=len(content), file_id=urls.file_id, file_urls=urls
        )
        return self._run_script(state)

    def _receive_message(self, timeout: float = 120) -> Any:
        """Return the next `ForwardMsg`, waiting at most `timeout` seconds, and count its bytes."""
        content = self.socket.recv(timeout=max(timeout, 0))
        assert isinstance(content, bytes)
        self.received_byte_count += len(content)
        return ForwardMsg.FromString(content)

    def request(self, *widget_states: WidgetState, **request_fields: Any) -> None:
        """Send a rerun request without waiting for the response."""
        request = {
            "query_string": self.query,
            "page_name": self.page,
            "widget_states": {"widgets": widget_states},
        }
        self.socket.send(BackMsg(rerun_script=request | request_fields).SerializeToString())

    def _run_script(self, *widget_states: WidgetState, **request_fields: Any) -> float:
        """Rerun the script and return its duration in seconds. Fail if the page shows an exception or error."""
        start, self.received_byte_count, self.text, self.figures = time.perf_counter(), 0, "", []
        self.sent_widget_states, self.player_spec = widget_states, {}
        self.request(*widget_states, **request_fields)
        assert self.read_until(lambda message: message.HasField("navigation"))
        assert self.read_until(lambda message: message.HasField("script_finished"))
        return time.perf_counter() - start

    def read_until(self, is_last: Callable[[Any], bool], seconds: float = 120) -> bool:
        """Process messages until one satisfies `is_last`. Return whether it arrived within `seconds`."""
        deadline = time.monotonic() + seconds
        with suppress(TimeoutError):
            while not is_last(message := self._receive_message(deadline - time.monotonic())):
                self._handle_message(message)
            return True
        return False

    def _handle_message(self, message: Any) -> None:
        """Record the session ID, query string, text, widgets and figures that `message` contains."""
        self.session = message.new_session.initialize.session_id or self.session
        self.query = message.page_info_changed.query_string or self.query
        if (expander := message.delta.add_block.expandable).id:
            self.widgets[expander.label] = expander.id
        if not (kind := message.delta.new_element.WhichOneof("type")):
            return
        element = getattr(message.delta.new_element, kind)
        assert kind != "exception", element
        assert self.allows_error_messages or "callout error" not in getattr(element, "body", ""), element
        self.text += getattr(element, "body", "")
        self.code = getattr(element, "code_text", self.code)
        if hasattr(element, "id") and hasattr(element, "label"):
            self.widgets[element.label] = element.id
        elif kind == "dataframe":
            self.widgets["cells"] = element.id
        elif kind == "bidi_component":
            data = json.loads(element.json)
            self.figures += data.get("figures", {}).values()
            if data.get("sliders"):
                self.player_spec = data
            if element.component_name == "actions":
                self.action_queue = data | {"id": element.id}
