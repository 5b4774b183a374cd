"""A TCP proxy on loopback that delays WebSocket traffic, as a slow network does."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlparse

from tests.support.ports import reserve_port

CHUNK_BYTES = 1 << 16


class DelayProxy:
    """Forwards to `target_port` on loopback, and delays each direction of a WebSocket by `delay_seconds`."""

    def __init__(self, target_port, delay_seconds):
        self.target_port, self.delay_seconds = target_port, delay_seconds
        self._started, self._resumed, self._stopped = threading.Event(), asyncio.Event(), asyncio.Event()
        self._resumed.set()

    @contextmanager
    def pause(self):
        """Hold back all WebSocket traffic during the block, and then deliver it in one burst."""
        self._loop.call_soon_threadsafe(self._resumed.clear)
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._resumed.set)

    async def _serve(self, port):
        self._loop = asyncio.get_running_loop()
        server = await asyncio.start_server(self._handle_connection, "127.0.0.1", port)
        self.address = f"http://localhost:{port}"
        self._started.set()
        await self._stopped.wait()
        server.close()

    async def _handle_connection(self, client_reader, client_writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            headers = await client_reader.readuntil(b"\r\n\r\n")
            is_websocket = b"upgrade: websocket" in headers.lower()
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
            server_writer.write(headers)
            await asyncio.gather(
                self._forward(client_reader, server_writer, is_websocket),
                self._forward(server_reader, client_writer, is_websocket),
            )
        client_writer.close()

    async def _forward(self, reader, writer, is_delayed):
        chunks = asyncio.Queue()

        async def write_chunks():
            while chunk_and_deadline := await chunks.get():
                chunk, deadline = chunk_and_deadline
                if is_delayed:
                    await asyncio.sleep(deadline - self._loop.time())
                    await self._resumed.wait()
                writer.write(chunk)

        task = asyncio.create_task(write_chunks())
        try:
            while chunk := await reader.read(CHUNK_BYTES):
                chunks.put_nowait((chunk, self._loop.time() + self.delay_seconds))
            chunks.put_nowait(None)
            await task
        finally:
            writer.close()


@contextmanager
def run_delay_proxy(target_address, delay_seconds):
    """Yield a running `DelayProxy` for the local server at `target_address`."""
    proxy = DelayProxy(urlparse(target_address).port, delay_seconds)
    with reserve_port() as port:
        thread = threading.Thread(target=asyncio.run, args=(proxy._serve(port),), daemon=True)
        thread.start()
        proxy._started.wait()
        try:
            yield proxy
        finally:
            proxy._loop.call_soon_threadsafe(proxy._stopped.set)
            thread.join()
