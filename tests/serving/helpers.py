"""A server on loopback, and a reader that a test can hold up."""

import contextlib
import socket
import threading

from spanreader import Reader
from spanreader.serving.connections import http_server
from tests.document_helpers import shipped


class GatedReader(Reader):
    """The shipped reader, which reads only while `gate` is set. `arrivals` counts who waits."""

    def __init__(self):
        vars(self).update(vars(shipped()))
        self.gate, self.arrivals = threading.Event(), threading.Semaphore(0)
        self.gate.set()

    def answer_batch(self, pairs, *arguments, **options):
        if (pairs := list(pairs)) and not self.gate.is_set():
            self.arrivals.release()
            self.gate.wait(60)
        return super().answer_batch(pairs, *arguments, **options)

    @contextlib.contextmanager
    def held(self):
        self.gate.clear()
        try:
            yield
        finally:
            self.gate.set()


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
