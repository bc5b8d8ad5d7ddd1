import logging
import shutil

import pytest

from spanreader.documents.search import models
from tests.document_helpers import DOCUMENTS
from tests.documents.stand_ins import Thesaurus


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANREADER_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(DOCUMENTS, tmp_path / "notes")


@pytest.fixture
def thesaurus(monkeypatch):
    """Switches search by meaning on, with a stand-in for its two models."""
    stand_in = Thesaurus()
    monkeypatch.setenv("SPANREADER_MEANING", "1")
    monkeypatch.setattr(models, "_load", lambda *names: (stand_in, None))
    yield stand_in
    stand_in.gate.set()


@pytest.fixture
def warnings(caplog, monkeypatch):
    """What the package logs, even after a command has given its logger a handler of its own."""
    monkeypatch.setattr(logging.getLogger("spanreader"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("spanreader"), "propagate", False)
    return caplog
