"""The routes and their limits, over real connections on loopback."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx2
import pytest
from huggingface_hub import InferenceClient

from spanreader.__main__ import main
from spanreader.serving import guards
from spanreader.serving.routes import create_app
from tests.browsers import wait_for
from tests.document_helpers import DOCUMENTS, ROOT, shipped
from tests.serving.helpers import GatedReader, serving

PAIR = {
    "question": "Where does it sail from?",
    "context": "\U0001f6a2 The ferry sails from Bergen.",
}
DEPOSIT = "How much is the deposit?"
JSON = {"Content-Type": "application/json"}

post = functools.partial(httpx2.post, trust_env=False, timeout=120)
pytestmark = pytest.mark.xdist_group("server")


@contextlib.contextmanager
def started(scratch, *flags):
    """The command itself, where TensorFlow and Keras cannot be imported."""
    script = (
        "import sys; sys.modules.update(tensorflow=None, keras=None);"
        "from spanreader.__main__ import main; sys.exit(main())"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, "serve", "--port=0", *flags],
        cwd=ROOT,
        env=os.environ | {"SPANREADER_CACHE": str(scratch / "cache")},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(DOCUMENTS, tmp_path_factory.mktemp("served") / "notes")


@pytest.fixture(scope="module")
def client(folder):
    with (
        started(
            folder.parent, f"--documents={folder}", "--nomeaning", f"--index={folder.parent}/index"
        ) as (
            _,
            address,
        ),
        httpx2.Client(base_url=address, trust_env=False, timeout=120) as client,
    ):
        yield client


def test_hugging_faces_own_client_gets_answers(client):
    hub = InferenceClient(str(client.base_url), token="unused")
    best = hub.question_answering(**PAIR)
    assert best.answer == PAIR["context"][best.start : best.end] == "Bergen"
    assert best.score == pytest.approx(shipped().answer(*PAIR.values()).score, abs=1e-4)
    first, second = hub.question_answering(**PAIR, top_k=2)
    assert first.answer == "Bergen" and (second.end <= first.start or first.end <= second.start)


def test_sixteen_clients_and_a_batch_get_the_answers_of_one_client(client):
    pairs = [PAIR | {"context": f"It sails from pier {number}."} for number in range(48)]

    def answer(pair):
        return client.post("/", json={"inputs": pair}).json()

    alone = list(map(answer, pairs))
    assert len({each["answer"] for each in alone}) == len(pairs)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(answer, pairs)) == alone
    *batch, blank = client.post("/batch", json={"inputs": [*pairs, PAIR | {"context": " "}]}).json()
    assert [each[0]["answer"] for each in batch] == [each["answer"] for each in alone]
    assert blank == []


def ask(client, question, **options):
    return client.post("/ask", json={"question": question, "min_confidence": 0, **options})


def test_the_documents_answer_within_a_subfolder_if_one_is_named(client):
    found = ask(client, DEPOSIT).json()
    assert [(x["text"], x["source"]) for x in found["answers"]] == [("1,880 euros", "lease.md")]
    assert found["nearest"] == [] and "by words alone" in found["notices"][0]
    assert client.get("/documents").json()["subfolders"] == ["appliances"]
    for subfolder, tops in ((None, {"appliances", "lease.md"}), ("appliances", {"appliances"})):
        guesses = ask(client, "Who pays for water?", subfolder=subfolder, top_k=50)
        found = {x["source"].split("/")[0] for x in guesses.json()["answers"]}
        assert found >= tops and (subfolder is None or found == tops)


def test_changes_are_followed_even_after_the_index_is_deleted(client, folder):
    shutil.rmtree(folder.parent / "index")
    (folder / "ferry.txt").write_text(PAIR["context"])
    wait_for(lambda: "Bergen" in ask(client, "Where does the ferry sail from?").text, seconds=60)
    assert "ferry.txt" in client.get("/documents").text


def test_the_routes_say_that_the_folder_is_gone_until_it_is_back(client, folder):
    moved = folder.rename(folder.with_name("moved"))
    try:
        wait_for(lambda: client.get("/health").json()["index"]["folder_missing"])
        assert "moved or deleted" in client.get("/documents").json()["index"]["notices"][0]
        reply = ask(client, DEPOSIT)
        assert reply.status_code == 503 and "moved or deleted" in reply.json()["error"]
        assert client.post("/", json={"inputs": PAIR}).json()["answer"] == "Bergen"
    finally:
        moved.rename(folder)
    wait_for(lambda: not client.get("/health").json()["index"]["folder_missing"])
    assert ask(client, DEPOSIT).json()["answers"][0]["text"] == "1,880 euros"


def test_the_manuals_examples_run(client):
    manual = (ROOT / "docs" / "server.md").read_text(encoding="utf-8")
    manual = manual.replace("http://127.0.0.1:8000", f"http://127.0.0.1:{client.base_url.port}")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    _, address, _, header, _, body = shlex.split(re.search(r"curl .*", manual)[0])
    reply = client.post(address, headers=dict([header.split(": ")]), content=body)
    assert "1,880 euros" in reply.text


def test_health_and_the_description(client):
    assert client.base_url.host == "127.0.0.1"
    assert client.get("/health").json()["readers"] == ["shipped"]
    routes = {"/", "/batch", "/explain", "/ask", "/documents", "/health"}
    assert set(client.get("/openapi.json").json()["paths"]) == routes


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/", {"inputs": {"question": "Who?"}}, 422, "inputs.context: Field required"),
        ("/", {"inputs": PAIR | {"question": " "}}, 400, "question is empty"),
        ("/", {"inputs": PAIR | {"question": "why " * 900}}, 400, "the input: the question"),
        ("/ask", {"question": "why " * 900}, 400, "Cannot search: the question"),
        ("/", {"inputs": PAIR | {"context": "half \ud83d"}}, 422, "inputs.context holds half"),
        ("/", {"inputs": PAIR, "parameters": {"top_k": 0}}, 422, "parameters.top_k"),
        ("/", {"inputs": PAIR, "parameters": {"doc_stride": 9}}, 422, "parameters.doc_stride"),
        ("/", [], 422, "The body"),
        ("/batch", {"inputs": [PAIR] * 257}, 422, "at most 256"),
        ("/ask", {"question": "Who?", "min_confidence": float("nan")}, 422, "min_confidence"),
        ("/ask", {"question": "Who?", "\ud83d": 1}, 422, "surrogate"),
        ("/ask", {"question": "Who?", "subfolder": "garden"}, 400, "garden"),
        ("/ask", '{"question": ', 400, "not valid JSON at character 13"),
        ("/ask", "[" * 100_000, 400, "parsing the body"),
    ],
    ids=lambda value: str(value)[:20].encode(errors="replace").decode(),
)
def test_bad_input_is_refused_with_its_cause(client, route, body, status, cause):
    content = body if isinstance(body, str) else json.dumps(body)
    reply = client.post(route, content=content, headers=JSON)
    assert reply.status_code == status and cause in reply.json()["error"]


def test_a_body_must_be_declared_as_json(client):
    reply = client.post("/ask", content='{"question": "Rent?"}')
    assert reply.status_code == 415 and "Content-Type" in reply.json()["error"]


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_comes(client):
    with contextlib.closing(HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
        connection.request(
            "POST", "/", headers=JSON | {"Content-Length": guards.MAX_BODY_BYTES + 1}
        )
        assert connection.getresponse().status == 413
    chunks = (b" " * (guards.MAX_BODY_BYTES // 2) for _ in range(3))
    assert client.post("/", content=chunks, headers=JSON).status_code == 413


def test_only_the_page_is_served_and_only_by_a_loopback_name(client):
    assert client.get("/page/style.css", headers={"Host": "localhost:80"}).status_code == 200
    assert client.get("/health", headers={"Host": "elsewhere.example"}).status_code == 400
    for path in ("/page/%2e%2e/routes.py", "/lease.md", "/documents/lease.md", "/docs"):
        assert client.get(path).status_code == 404


def test_past_the_limit_in_flight_a_request_gets_503(monkeypatch):
    monkeypatch.setattr(guards, "MAX_IN_FLIGHT", 2)
    reader = GatedReader()
    reader.gate.clear()
    with serving(create_app({"one": reader}, None)) as address, ThreadPoolExecutor() as pool:

        def status():
            return post(address, json={"inputs": PAIR}).status_code

        waiting = [pool.submit(status) for _ in range(2)]
        assert all(reader.arrivals.acquire(timeout=60) for _ in waiting)
        assert status() == 503
        reader.gate.set()
        assert [*(each.result() for each in waiting), status()] == [200] * 3


def test_no_answer_has_hugging_faces_empty_layout():
    with serving(create_app({"one": shipped()}, None)) as address:
        body = {"inputs": PAIR, "parameters": {"min_confidence": 1}}
        assert post(address, json=body).json()["answer"] == ""
        reply = post(f"{address}/ask", json={"question": "Who?"})
        assert reply.status_code == 404 and "--documents" in reply.json()["error"]


@pytest.mark.parametrize(("threshold", "answer"), [(0.001, "Bergen"), (1, ""), (None, None)])
def test_an_impossible_answer_is_below_the_readers_threshold(monkeypatch, threshold, answer):
    monkeypatch.setattr(GatedReader, "threshold", threshold)
    with serving(create_app({"one": GatedReader()}, None)) as address:
        reply = post(
            address, json={"inputs": PAIR, "parameters": {"handle_impossible_answer": True}}
        )
    assert reply.json().get("answer") == answer
    assert ("handle_impossible_answer" in reply.text) == (threshold is None)


def test_sigterm_lets_a_request_finish(tmp_path):
    body = json.dumps({"inputs": PAIR}).encode()
    with started(tmp_path) as (process, address):
        place = "127.0.0.1", httpx2.URL(address).port
        with contextlib.closing(HTTPConnection(*place)) as connection:
            headers = JSON | {"Content-Length": len(body), "Expect": "100-continue"}
            connection.request("POST", "/", headers=headers)
            assert b"100 Continue" in connection.sock.recv(999, socket.MSG_PEEK)
            process.terminate()
            with pytest.raises(ConnectionError):  # it has stopped listening
                for _ in range(3000):
                    socket.create_connection(place).close()
                    time.sleep(0.02)
            connection.send(body)
            assert json.load(connection.getresponse())["answer"] == "Bergen"
        process.wait(60)


def test_serve_refuses_in_one_line(client, capsys):
    for flag, cause in [
        (f"--port={client.base_url.port}", "in use"),
        ("--port=70000", "from 0 to 65535"),
        ("--host=", "--host is empty"),
        ("--documents=missing", "no such folder"),
        ("--run_dir=a --run_dir=b", "commas"),
        ("--weights=1,2", "not an ensemble"),
        ("--index=somewhere", "Give both"),
    ]:
        assert main(["serve", *flag.split()]) == 1
        assert cause in capsys.readouterr().err
