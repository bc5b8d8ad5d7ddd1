"""Answering, `ask` and `serve` tell nobody anything, and leave no identifier behind."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest

from spanreader import hub

ROOT = Path(__file__).parents[1]
DOCUMENTS = f"--documents={ROOT / 'sample/documents'}"
QUESTION = "When is the rent due?"

# It ends the process before anything can leave. ONNX Runtime connects from C++, where no hook sees
# it, so its import is checked, and each test looks for the device id that it would write.
WATCHED = """
import os, runpy, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        leaks = os.environ.get("ORT_DISABLE_TELEMETRY") != "1"
    elif event in ("socket.connect", "socket.sendto"):
        leaks = arguments[1][0] != "127.0.0.1"
    else:
        looks_up = event.startswith(("socket.getaddrinfo", "socket.gethostby"))
        leaks = looks_up and arguments[0] != "127.0.0.1"
    if leaks:
        print("LEAK", event, arguments[:2], file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(watch)
runpy.run_module("spanreader", run_name="__main__")
"""


@pytest.fixture
def empty_hub():
    """A hub on the loopback address that has no model, and notes what it is sent."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(f"{self.path}\n{self.headers}")
            self.send_error(404)

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(tmp_path, empty_hub):
    """Starts a command as a new user would, with none of this process's settings."""
    (home := tmp_path / "home").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "SPANREADER_CACHE": str(tmp_path / "cache"),
        "HF_ENDPOINT": f"http://127.0.0.1:{empty_hub.server_port}",
    }

    def start(*arguments, **settings):
        pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        command = [sys.executable, "-c", WATCHED, *arguments]
        return subprocess.Popen(command, cwd=ROOT, env=environment | settings, **pipes)

    yield start
    assert [file for file in home.rglob("*") if file.is_file()] == []


def test_answering_opens_no_connection(start, empty_hub):
    flags = ["--question=Where does it sail from?", "--context=It sails from Bergen."]
    command = start("predict", *flags)
    assert command.communicate(timeout=120) == ("Bergen\n", "")
    assert empty_hub.requests == []


def test_ask_connects_only_for_a_download_that_it_announces(start, empty_hub):
    answer, notices = start("ask", DOCUMENTS, f"--question={QUESTION}").communicate(timeout=120)
    assert "first working day" in answer, notices
    announced = re.findall(r"Downloading (\S+) from", notices)
    assert empty_hub.requests
    for request in empty_hub.requests:
        assert any(name in request and hub.REVISIONS[name] in request for name in announced)
        assert not re.search(r"\brent\b|agent/|torch/", request)


def test_the_server_opens_no_connection(start, empty_hub):
    with start("serve", "--port=0", DOCUMENTS, SPANREADER_MEANING="0") as server:
        try:
            address = re.search("http.*", line := server.stdout.readline())
            assert line, server.stderr.read()
            body = json.dumps({"question": QUESTION}).encode()
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"{address[0]}/ask", body, headers)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"first working day" in direct.open(request, timeout=120).read()
        finally:
            server.terminate()
        assert "LEAK" not in server.stderr.read()
    assert empty_hub.requests == []


@pytest.mark.parametrize(("chosen", "expected"), [(None, "off\n1\n"), ("0", "0\n")])
def test_an_onnx_runtime_that_came_first_is_silenced_unless_the_user_chose(chosen, expected):
    program = """
import os, sys, types
sys.modules["onnxruntime"] = types.SimpleNamespace(disable_telemetry_events=lambda: print("off"))
import spanreader
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    environment = {} if chosen is None else {"ORT_DISABLE_TELEMETRY": chosen}
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True) == expected
