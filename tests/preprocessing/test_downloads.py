"""Fetching, from a server on loopback."""

import hashlib
import http.server
import sys
import threading

import pytest
from huggingface_hub import constants as hub

from spanreader import UserError
from spanreader.preprocessing import downloads

CONTENT = b"the 0.1 0.2\n" * 100
HUB_CONTENT = b"the hub packs it another way"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = HUB_CONTENT if self.path.startswith("/stanfordnlp/glove/") else CONTENT
        self.server.asked.append(self.path)
        busy = "busy" in self.path and len(self.server.asked) < 3
        down = self.path.startswith("/down")
        self.send_response(404 if "missing" in self.path else 503 if busy or down else 200)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", sha256(content))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.wfile.write(content[:50] if "cut" in self.path else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.address = f"http://127.0.0.1:{server.server_port}"
        template = hub.HUGGINGFACE_CO_URL_TEMPLATE.replace(hub.ENDPOINT, server.address)
        monkeypatch.setattr(hub, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hub, "ENDPOINT", server.address)
        monkeypatch.setattr(hub, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(hub, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(downloads, "PAUSES", (0, 0, 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def offer(server, name, content=CONTENT, on_the_hub=None, key="glove"):
    downloads.OFFICIAL[key] = downloads.Download(
        f"{server.address}/{name}", sha256(content), "glove", on_the_hub and sha256(on_the_hub)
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
    assert f"Save that file as {target}, or name a copy with glove" in str(refusal.value)
    target.write_bytes(CONTENT)
    assert downloads.given_or_official(None, "glove", tmp_path / "empty") == target


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"other", "its digest is wrong"),
        ("cut.txt", CONTENT, ""),
        ("missing", CONTENT, "HTTP 404"),
    ],
    ids=["digest", "cut", "missing"],
)
def test_a_failed_fetch_leaves_no_file(server, tmp_path, name, content, cause):
    offer(server, name, content)
    with pytest.raises(UserError, match=f"Cannot fetch .*{name} .{cause}"):
        downloads.given_or_official(None, "glove", tmp_path)
    assert not list((tmp_path / "downloads").iterdir())


def test_a_busy_host_is_tried_again_but_a_wrong_file_is_not(server, tmp_path):
    offer(server, "busy.txt")
    assert downloads.given_or_official(None, "glove", tmp_path).read_bytes() == CONTENT
    offer(server, "a.txt", b"other")
    with pytest.raises(UserError):
        downloads.given_or_official(None, "glove", tmp_path)
    assert server.asked == ["/busy.txt"] * 3 + ["/a.txt"]


def test_the_hub_stands_in_for_a_host_that_is_down(server, tmp_path):
    offer(server, "down/glove.zip", on_the_hub=HUB_CONTENT)
    file = downloads.given_or_official(None, "glove", tmp_path)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], HUB_CONTENT)
    server.asked.clear()
    assert downloads.given_or_official(None, "glove", tmp_path) == file
    assert not server.asked


def test_when_all_fail_the_message_gives_each_cause(server, tmp_path):
    offer(server, "down/glove.zip", on_the_hub=b"other")
    causes = r"glove.zip \(HTTP 503\) or stanfordnlp/glove on .* \(its digest is wrong\). Save"
    with pytest.raises(UserError, match=causes):
        downloads.given_or_official(None, "glove", tmp_path)
    assert not list((tmp_path / "downloads").iterdir())


@pytest.mark.parametrize(
    ("release", "name", "key", "width"),
    [
        ("squad-1.1", "train", "train", None),
        ("squad-2.0", "train", "train-2.0", None),
        ("squad-2.0", "dev", "dev-2.0", None),
        ("6B.50d", "glove", "glove", 50),
        ("840B.300d", "glove", "glove-840B", 300),
    ],
)
def test_a_release_is_fetched_by_name_unless_a_file_has_that_name(
    server, tmp_path, monkeypatch, release, name, key, width
):
    monkeypatch.chdir(tmp_path)
    offer(server, "release.txt", key=key)
    assert downloads.given_or_official(release, name, tmp_path).read_bytes() == CONTENT
    assert downloads.glove_width(release) == width
    (tmp_path / release).write_text("mine")
    assert downloads.given_or_official(release, name, tmp_path).read_text() == "mine"
    assert downloads.glove_width(release) is None


def test_without_the_client_the_message_says_what_to_install(server, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    offer(server, "vectors.txt")
    with pytest.raises(UserError, match=r"needs the package pooch.*requirements/training.txt"):
        downloads.given_or_official(None, "glove", tmp_path)
