"""Serves an app on loopback."""

import contextlib
import socket
import threading

from spanreader.serving.connections import http_server


@contextlib.contextmanager
def serving(app):
    """Yields the address of `app`, which a thread serves as `spanreader serve` would."""
    server = http_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**16)  # A reply can fill it.
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(60)
