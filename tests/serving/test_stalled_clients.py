"""Clients that stop sending or stop reading keep nobody else from an answer."""

import contextlib
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPResponse

import httpx2
import pytest

from spanreader.serving import connections, guards
from spanreader.serving.routes import create_app
from tests.serving.helpers import GatedReader, serving

BODY = {"inputs": {"question": "Where from?", "context": "The ferry sails from Bergen."}}
HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
STALLS = {
    "headers": HEAD,
    "body": HEAD + b'Content-Length: 900\r\n\r\n{"inputs": ',
    "chunks": HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
}
LARGE_REQUEST = b"POST /large HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n"
LARGE_REQUEST += b"Content-Type: application/json\r\n\r\n[]"
LARGE_REPLY_BYTES = 500_000


@pytest.fixture
def reader():
    return GatedReader()


@pytest.fixture
def address(reader):
    app = create_app({"one": reader}, None)

    @app.post("/large")
    async def large(body: list[int]) -> str:
        return "x" * LARGE_REPLY_BYTES

    with serving(app) as address:
        yield address


@pytest.fixture
def connect(address):
    """Opens a connection, sends some bytes, and leaves it open until the test ends."""
    with contextlib.ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(20)
            client.connect(("127.0.0.1", httpx2.URL(address).port))
            client.sendall(sent)
            return client

        yield connect


def status_of_a_question(address):
    return httpx2.post(address, json=BODY, trust_env=False, timeout=60).status_code


def reply_to(client):
    with HTTPResponse(client) as reply:
        reply.begin()
        return reply.status, json.load(reply)


@pytest.mark.parametrize("stall", ["body", "chunks"])
def test_clients_that_stall_in_a_request_hold_no_place(address, connect, stall):
    for _ in range(guards.MAX_IN_FLIGHT):
        connect(STALLS[stall])
    assert [status_of_a_question(address) for _ in range(2)] == [200, 200]


def test_clients_that_do_not_take_their_replies_hold_no_place(address, connect):
    for _ in range(guards.MAX_IN_FLIGHT):
        connect(2 * LARGE_REQUEST).recv(1)  # The second reply waits behind the first.
    assert [status_of_a_question(address) for _ in range(2)] == [200, 200]


def test_every_kind_of_stalled_client_is_closed_at_the_deadline(connect, monkeypatch):
    monkeypatch.setattr(connections, "CLIENT_SECONDS", 0.3)
    not_reading = connect(LARGE_REQUEST)
    not_reading.recv(1)
    silent, stalled = connect(b""), [connect(sent) for sent in STALLS.values()]
    assert silent.recv(1) == b""
    for client in stalled:
        status, body = reply_to(client)
        assert status == 408 and "took too long" in body["error"]
        assert client.recv(1) == b""
    assert sum(map(len, iter(lambda: not_reading.recv(2**16), b""))) < LARGE_REPLY_BYTES - 1000


@pytest.mark.parametrize("stall", ["headers", "body"])
def test_a_byte_now_and_then_does_not_extend_the_deadline(connect, monkeypatch, stall):
    monkeypatch.setattr(connections, "CLIENT_SECONDS", 0.3)
    client = connect(STALLS[stall])
    for _ in range(400):
        if select.select([client], [], [], 0.05)[0]:
            break
        client.send(b"x")
    else:
        pytest.fail("The server is still listening to the client.")
    assert reply_to(client)[0] == 408


def test_a_slow_answer_and_a_connection_in_steady_use_are_not_cut(address, reader, monkeypatch):
    monkeypatch.setattr(connections, "CLIENT_SECONDS", 1)
    with contextlib.closing(HTTPConnection("127.0.0.1", httpx2.URL(address).port)) as client:
        reader.gate.clear()
        client.request("POST", "/", json.dumps(BODY), {"Content-Type": "application/json"})
        time.sleep(1.5)
        reader.gate.set()
        assert json.load(client.getresponse())["answer"] == "Bergen"
        for _ in range(15):
            time.sleep(0.1)
            client.request("GET", "/health")
            assert json.load(client.getresponse())["readers"] == ["one"]


def test_past_the_limit_of_connections_the_longest_stalled_makes_room(
    address, connect, reader, monkeypatch
):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 3)
    reader.gate.clear()
    with ThreadPoolExecutor() as pool:
        being_answered = pool.submit(status_of_a_question, address)
        assert reader.arrivals.acquire(timeout=60)
        older, newer = connect(b""), connect(b"")
        assert httpx2.get(f"{address}/health", trust_env=False).status_code == 200
        reader.gate.set()
        assert being_answered.result() == 200
    assert older.recv(1) == b""
    assert not select.select([newer], [], [], 0)[0]
