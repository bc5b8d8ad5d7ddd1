"""Fetching, from a server on loopback."""

import hashlib
import http.server
import threading

import pytest

from spanreader import UserError
from spanreader.preprocessing import downloads

CONTENT = b"the 0.1 0.2\n" * 100


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()
        self.wfile.write(CONTENT[:50] if "cut" in self.path else CONTENT)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def offer(server, name, content=CONTENT):
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    downloads.OFFICIAL["glove"] = downloads.Download(
        url, hashlib.sha256(content).hexdigest(), "--glove"
    )


def test_a_file_is_fetched_once_and_offline_the_message_says_where_to_put_it(server, tmp_path):
    offer(server, "vectors.txt")
    assert downloads.given_or_official(None, "glove", tmp_path).read_bytes() == CONTENT
    server.shutdown()
    server.server_close()
    assert downloads.given_or_official(None, "glove", tmp_path).read_bytes() == CONTENT

    with pytest.raises(UserError) as refusal:
        downloads.given_or_official(None, "glove", tmp_path / "empty")
    target = tmp_path / "empty" / "downloads" / "vectors.txt"
    assert f"Save that file as {target}, or name a copy with --glove" in str(refusal.value)
    target.write_bytes(CONTENT)
    assert downloads.given_or_official(None, "glove", tmp_path / "empty") == target


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"other", "its digest is wrong"),
        ("cut.txt", CONTENT, ""),
        ("missing", CONTENT, ""),
    ],
    ids=["digest", "cut", "missing"],
)
def test_a_failed_fetch_leaves_no_file(server, tmp_path, name, content, cause):
    offer(server, name, content)
    with pytest.raises(UserError, match=f"Cannot fetch .*{name} .{cause}"):
        downloads.given_or_official(None, "glove", tmp_path)
    assert not list((tmp_path / "downloads").iterdir())
