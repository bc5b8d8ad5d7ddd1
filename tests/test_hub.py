"""Hub models come at fixed revisions. The client's downloads are stood in for."""

import re
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest

from spanreader import UserError, hub

ROOT = Path(__file__).parents[1]
NAME = "deepset/tinyroberta-squad2"


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Each (name, revision) that was fetched into an empty cache."""
    fetched = []

    def snapshot(name, revision, allow_patterns):
        fetched.append((name, revision))
        folder = tmp_path / f"models--{name.replace('/', '--')}" / "snapshots" / revision
        folder.mkdir(parents=True, exist_ok=True)
        for file in {"config.json", "tokenizer.json", "model.safetensors"} & set(allow_patterns):
            (folder / file).touch()
        return folder

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", Mock())
    return fetched


@pytest.mark.parametrize(
    ("suffix", "revision"), [("", hub.REVISIONS[NAME]), ("@" + "a" * 40, "a" * 40)]
)
def test_a_model_is_announced_and_fetched_once_at_its_revision(downloads, caplog, suffix, revision):
    hub.log.addHandler(caplog.handler)  # a command may have stopped its records from rising
    folder = hub.model_folder(f"hf://{NAME}{suffix}")
    hub.log.removeHandler(caplog.handler)
    assert set(downloads) == {(NAME, revision)} and f"Downloading {NAME}" in caplog.text
    downloads.clear()
    assert hub.model_folder(f"hf://{NAME}{suffix}") == folder and downloads == []
    assert hub.commit_of(f"hf://{NAME}{suffix}") == revision


def test_a_download_that_was_cut_short_goes_on(downloads):
    (hub.model_folder(NAME) / "model.safetensors").unlink()
    assert (hub.model_folder(NAME) / "model.safetensors").exists()


def test_a_failed_download_is_one_line(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=ConnectionError))
    with pytest.raises(UserError, match=f"Cannot fetch {NAME} .* Check the name and the network"):
        hub.model_folder(NAME)


def test_no_download_starts_if_the_hub_is_out_of_reach(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", Mock(side_effect=ConnectionError))
    with pytest.raises(UserError, match="Cannot fetch"):
        hub.model_folder(NAME)
    assert downloads == []


def test_every_model_that_the_project_names_is_pinned():
    owners = "|".join({name.partition("/")[0] for name in hub.REVISIONS})
    folders = [x.parent for x in ROOT.glob("*/__init__.py") if x.parent.name != "tests"]
    files = [x for folder in folders for kind in ("*.py", "*.toml") for x in folder.rglob(kind)]
    named = {x for file in files for x in re.findall(rf"\b(?:{owners})/[\w-]+", file.read_text())}
    assert named == hub.REVISIONS.keys()
