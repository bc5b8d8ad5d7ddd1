"""Writes the history out: as JSON, as TensorBoard events and as a picture."""

import errno

import tensorflow as tf

from spanreader import storage
from spanreader.training.curves import plot_histories
from spanreader.training.run_folder import History, RunFolder


def write_reports(folder: RunFolder, history: History) -> None:
    storage.write_json(folder.history_file, history)
    with storage.replacing(folder.curves_file) as partial:
        plot_histories({folder.path.resolve().name: history}).savefig(partial)
    try:
        _write_events(folder, history)
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, error.message.splitlines()[0], str(folder.events_folder)) from None


def _write_events(folder: RunFolder, history: History) -> None:
    """All rows anew, so that steps which a resume has repeated do not show twice."""
    outdated = list(folder.events_folder.glob("events.out.*"))
    writer = tf.summary.create_file_writer(str(folder.events_folder))
    with writer.as_default():
        for row in history:
            for name, value in row.items():
                part, _, measure = name.partition("_")
                if name != "step":
                    tag = f"{measure}/{part}" if part in ("train", "validation") else name
                    tf.summary.scalar(tag, value, step=int(row["step"]))
    writer.close()
    for file in outdated:
        file.unlink()
