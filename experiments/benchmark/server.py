"""Many clients of `spanreader serve`, beside the same questions put to the library."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from statistics import median

from spanreader.errors import UserError
from spanreader.experiments.benchmark.report import spread
from spanreader.experiments.study.table_formats import Table
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import Example

CLIENTS = 16
_QUESTIONS = 320  # in each round


def server_rows(path: str, questions: Sequence[Example], rounds: int) -> Table:
    """Wall-clock rates, in turn. The clients run on the server's cores, and so slow it."""
    reader, examples = Reader.load(path), questions[:_QUESTIONS]
    shares = [examples[first::CLIENTS] for first in range(CLIENTS)]
    serve = [sys.executable, "-m", "spanreader", "serve", "--port=0", f"--run_dir={path}"]
    library, served, different = [], [], 0
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            if not (address := server.stdout.readline().partition("http://")[2].strip()):
                raise UserError("The server did not start. Its own message is above.")
            for _ in range(1 + rounds):  # the first warms up
                started = time.perf_counter()
                alone = [[reader.answer(x.question, x.passage).text for x in y] for y in shares]
                between = time.perf_counter()
                with ThreadPoolExecutor(CLIENTS) as pool:
                    together = list(pool.map(partial(_client, address), shares))
                library.append(len(examples) / (between - started))
                served.append(len(examples) / (time.perf_counter() - between))
                different += alone != together
        finally:
            server.terminate()
    share = median(served[1:]) / median(library[1:])
    return [
        ["Answers a second from `Reader.answer`", spread(library[1:])],
        [f"From the server, to {CLIENTS} clients", f"{spread(served[1:])}, {share:.0%} of that"],
        ["Rounds in which any of its answers differed", str(different)],
    ]


def _client(address: str, examples: Sequence[Example]) -> list[str]:
    answers = []
    with closing(HTTPConnection(address)) as connection:
        for x in examples:
            body = json.dumps({"inputs": {"question": x.question, "context": x.passage}}).encode()
            connection.request("POST", "/", body, {"Content-Type": "application/json"})
            answers.append(json.load(connection.getresponse())["answer"])
    return answers
