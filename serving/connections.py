"""The HTTP server, which closes the connections of clients that stall.

Uvicorn alone waits for ever for the rest of a request, and for a client to take its reply.
"""

import asyncio
import json

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

CLIENT_SECONDS = 30  # to take the last reply and send the whole of the next request
MAX_CONNECTIONS = 512
SHUTDOWN_SECONDS = 30  # for the requests that are in flight at SIGTERM


def http_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_TimedConnection,
        ws="none",
        log_level="warning",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


class _TimedConnection(H11Protocol):
    """The deadline is for a whole request, so sending a byte now and then does not extend it."""

    deadline_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        # Refusing the newcomer instead would let stalled clients keep everybody else out.
        if len(self.connections) >= MAX_CONNECTIONS:
            timed = (each for each in self.connections if isinstance(each, _TimedConnection))
            if waiting := [each for each in timed if each._waits_for_client()]:
                min(waiting, key=lambda each: each.deadline_timer.when())._close()
        super().connection_made(transport)
        self._start_timer()

    def on_response_complete(self) -> None:
        self.deadline_timer.cancel()
        self._start_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.deadline_timer.cancel()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self.deadline_timer = self.loop.call_later(CLIENT_SECONDS, self._at_deadline)

    def _at_deadline(self) -> None:
        if self._waits_for_client():
            self._close()
        else:  # The server's own slowness is not held against the client.
            self._start_timer()

    def _waits_for_client(self) -> bool:
        request_is_whole = self.conn.their_state in (h11.DONE, h11.MUST_CLOSE)
        return not request_is_whole or self.transport.get_write_buffer_size() > 0

    def _close(self) -> None:
        request_has_begun = self.conn.their_state is h11.SEND_BODY or self.conn.trailing_data[0]
        if request_has_begun and self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            self.transport.write(_timeout_reply())
        self.connections.discard(self)  # Several clients may connect before `connection_lost` runs.
        self.transport.abort()  # `close` would wait for the client to read what is left.


def _timeout_reply() -> bytes:
    body = json.dumps({"error": "The request took too long to arrive. Send it again."})
    return (
        "HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\n"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}"
    ).encode()
