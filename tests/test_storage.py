"""Outputs whose path is not a plain file."""

import os
import stat

import numpy as np
import pytest

from spanreader import storage


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(tmp_path, exists):
    link, target = tmp_path / "link.json", tmp_path / "target"
    link.symlink_to(target.name)
    if exists:
        target.write_text("old")
    storage.write_json(link, 1)
    assert (link.is_symlink(), target.read_text()) == (True, "1\n")
    with pytest.raises(TypeError):
        storage.write_json(link, object())
    assert (sorted(tmp_path.iterdir()), target.read_text()) == ([link, target], "1\n")


def test_a_fifo_is_written_through(tmp_path):
    fifo, copy = tmp_path / "fifo", tmp_path / "copy.npz"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        storage.write_archive(fifo, {"a": 1}, {"b": np.arange(2)})
        copy.write_bytes(reader.read())
    assert stat.S_ISFIFO(fifo.stat().st_mode)
    assert storage.read_archive(copy)[0] == {"a": 1}


def test_a_device_is_written_through():
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb"):
        storage.write_json(os.ttyname(terminal), 12)
        assert reader.read(2) == b"12"


def test_standard_output_keeps_what_it_already_holds(tmp_path, capfd):
    (tmp_path / "out").symlink_to("/dev/stdout")
    os.write(1, b"before\n")
    storage.write_json(tmp_path / "out", 1)
    os.write(1, b"after\n")
    assert capfd.readouterr().out == "before\n1\nafter\n"
