"""The index's files: whose they are, what they keep, and what happens when they are harmed."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from spanreader import UserError
from spanreader.documents.search import index
from tests.document_helpers import DOCUMENTS, ROOT
from tests.documents.stand_ins import FERRY, opened, sources

SECRET = "zq7xv3kw9jh5"  # It repeats nothing, so compression leaves it as it is.


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in files_in(folder))


def test_two_folders_with_one_index_keep_their_own_text(folder, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "ferry.txt").write_text(FERRY)
    first, second = (opened(each, index=tmp_path / "index") for each in (folder, other))
    for _ in range(2):
        first.update()
        second.update()
    assert sources(first, "ferry, rent") == {"lease.md"}
    assert sources(second, "ferry, rent") == {"ferry.txt"}
    assert (first.files_read, second.files_read) == (4, 1)


@pytest.mark.parametrize("change", ["deleted", "edited"])
def test_text_that_left_the_folder_leaves_the_index_files(folder, tmp_path, change):
    (folder / "safe.txt").write_text(f"The code is {SECRET}.")
    documents = opened(folder, index=tmp_path / "index")
    before = [(x.passage.text, x.passage.line) for x in documents.hits("rent deposit", 3)]
    assert holds(tmp_path / "index", SECRET)
    (folder / "safe.txt").write_text("The code has changed.")
    if change == "deleted":
        (folder / "safe.txt").unlink()
    documents.update()
    assert not holds(tmp_path / "index", SECRET)
    assert [(x.passage.text, x.passage.line) for x in documents.hits("rent deposit", 3)] == before
    assert documents.files_read == 5 + (change == "edited")


def test_many_changes_leave_just_what_the_folder_holds(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    documents, draw, gone = opened(folder, index=tmp_path / "index"), random.Random(0), []
    for _ in range(12):  # enough commits for tantivy to merge segments
        for path in {folder / f"{draw.randrange(20)}.txt" for _ in range(3)}:
            gone += path.read_text().split()[1:] if path.exists() else []
            path.write_text(f"note {draw.randbytes(10).hex()}")
        documents.update()
    found = sorted(hit.passage.text for hit in documents.hits("note", 99))
    assert found == sorted(path.read_text() for path in folder.iterdir())
    assert len(gone) > 9 and not any(holds(tmp_path / "index", word) for word in gone)


def test_indexes_of_other_formats_are_erased(folder, tmp_path, monkeypatch):
    (released := tmp_path / "index/spanreader-index-1").mkdir(parents=True)
    (released / "a.store").write_text(SECRET)
    (folder / "safe.txt").write_text(SECRET)
    opened(folder, index=tmp_path / "index")
    (folder / "safe.txt").unlink()
    monkeypatch.setattr(index, "FORMAT", "words-0")
    assert opened(folder, index=tmp_path / "index").files_read == 4
    assert not holds(tmp_path / "index", SECRET)


def test_an_index_that_is_deleted_while_open_is_built_again(folder, tmp_path):
    documents = opened(folder, index=tmp_path / "index")
    shutil.rmtree(tmp_path / "index")
    assert sources(documents, "rent") == {"lease.md"}
    (folder / "lease.md").write_text(FERRY)
    documents.update()
    assert sources(documents, "rent") == set() and sources(documents, "ferry") == {"lease.md"}
    assert opened(folder, index=tmp_path / "index").files_read == 0


def test_a_folder_that_is_moved_away_is_not_answered_from(folder, tmp_path):
    documents = opened(folder)
    folder.rename(tmp_path / "elsewhere")
    for action in (lambda: documents.ask("When is the rent due?"), documents.update):
        with pytest.raises(UserError, match="moved or deleted"):
            action()
    assert documents.status.folder_missing and "moved" in documents.status.notices[0]
    (tmp_path / "elsewhere").rename(folder)
    documents.update()
    assert sources(documents, "rent") == {"lease.md"} and documents.files_read == 4


def flipped(content, share):
    place = int(share * (len(content) - 1))
    return content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :]


@pytest.mark.parametrize(
    "harm",
    [
        lambda content: flipped(content, 0),
        lambda content: flipped(content, 0.4),
        lambda content: flipped(content, 0.97),
        lambda content: content[: len(content) // 2],
        lambda content: b"",
    ],
    ids=["start", "middle", "footer", "cut", "emptied"],
)
def test_any_damaged_file_is_rebuilt(folder, tmp_path, capfd, thesaurus, harm):
    def found(documents):
        return [hit.passage for hit in documents.hits("rent boiler glass", 50)]

    expected = found(opened(folder, index=tmp_path / "sound"))
    for number, path in enumerate(files_in(tmp_path / "sound")):
        copy = shutil.copytree(tmp_path / "sound", tmp_path / str(number))
        (copy / path.relative_to(tmp_path / "sound")).write_bytes(harm(path.read_bytes()))
        assert found(opened(folder, index=copy)) == expected, path.name
    assert "panicked" not in capfd.readouterr().err


def test_a_wrong_count_in_the_commit_is_noticed(folder, tmp_path, warnings):
    opened(folder, index=tmp_path / "index")
    (meta,) = (tmp_path / "index").rglob("meta.json")
    meta.write_text(meta.read_text().replace('"max_doc": ', '"max_doc": 9'))
    assert opened(folder, index=tmp_path / "index").files_read == 4 and "damaged" in warnings.text


def test_damage_to_an_open_index_is_mended_before_the_next_question(folder, tmp_path):
    documents = opened(folder, index=tmp_path / "index")
    for path in (tmp_path / "index").rglob("*.store"):
        path.write_bytes(bytes(path.stat().st_size))
    assert sources(documents, "rent") == {"lease.md"}


@pytest.fixture
def without_root():
    """A folder that anybody may enter, and a function that gives up root's right to write."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        user = os.geteuid()
        yield Path(scratch), lambda: os.seteuid(user or 65534)
        os.seteuid(user)


def test_a_read_only_index_is_used_and_left_alone(without_root, warnings):
    scratch, give_up_root = without_root
    folder = shutil.copytree(DOCUMENTS, scratch / "notes")
    opened(folder, index=scratch / "index")
    (folder / "ferry.txt").write_text(FERRY)
    for path in [scratch / "index", *(scratch / "index").rglob("*")]:
        path.chmod(0o555)
    before = files_in(scratch / "index")
    give_up_root()
    documents = opened(folder, index=scratch / "index")
    assert sources(documents, "ferry, rent") == {"ferry.txt", "lease.md"}
    assert documents.files_read == 1 and files_in(scratch / "index") == before
    assert "read-only" in warnings.text and "damaged" not in warnings.text


def test_a_write_that_fails_gives_its_cause_and_loses_nothing(folder, tmp_path, warnings):
    """A limit on the size of files stands in for a full disk. Python ignores its signal."""
    documents = opened(folder, index=tmp_path / "index")
    (folder / "long.txt").write_text("\n\n".join(os.urandom(9).hex() for _ in range(9000)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        for action in (documents.update, lambda: opened(folder, index=tmp_path / "new")):
            with pytest.raises(UserError, match=r"Cannot write the index .*: File too large\."):
                action()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "damaged" not in warnings.text and sources(documents, "rent") == {"lease.md"}
    assert documents.status.files_waiting == 1 and "File too large" in documents.status.behind
    documents.update()
    assert (documents.status.files_waiting, documents.status.behind) == (0, None)


STALLS_AT_THE_THIRD_FILE = """
import sys, time
from spanreader import Collection
from spanreader.documents.formats import reading as formats
from spanreader.documents.search import index

def read(path, sheets, real=formats.read_document):
    if path.name == "building.html":
        print(flush=True)
        time.sleep(600)
    return real(path, sheets)

formats.read_document, index._COMMIT_SECONDS = read, 0
Collection(sys.argv[1], reader=object())
"""


def test_the_index_is_read_while_it_is_written_and_survives_a_kill(folder):
    arguments = [sys.executable, "-c", STALLS_AT_THE_THIRD_FILE, folder]
    with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline()
            documents = opened(folder)
            assert sources(documents, "boiler, rent") == {"appliances/boiler.txt"}
            assert "behind the folder by 2 files" in documents.status.notices[0]
        finally:
            writer.send_signal(signal.SIGKILL)
    documents.update()
    assert documents.files_read == 2 and documents.status.behind is None
    assert sources(documents, "boiler, rent") == {"appliances/boiler.txt", "lease.md"}
