"""Writes the history out: as JSON, as TensorBoard events and as a picture."""

import contextlib
import time

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from spanreader import storage
from spanreader.training.run_folder import History, RunFolder


def write_reports(folder: RunFolder, history: History) -> None:
    storage.write_json(folder.history_file, history)
    with contextlib.suppress(ModuleNotFoundError):  # A server may have no Matplotlib.
        from spanreader.training.curves import plot_histories

        with storage.replacing(folder.curves_file) as partial:
            plot_histories({folder.path.resolve().name: [history]}).savefig(partial)
    _write_events(folder, history)


def _write_events(folder: RunFolder, history: History) -> None:
    """Writes all rows anew, so that steps which a resume has repeated do not show twice."""
    outdated, now = list(folder.events_folder.glob("events.out.*")), time.time()
    file = folder.events_folder / f"events.out.tfevents.{now:.6f}"
    with storage.replacing(file) as partial, partial.open("wb") as stream:
        records = RecordWriter(stream)
        records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for row in history:
            event = Event(wall_time=now, step=int(row["step"]))
            for name, value in row.items():
                part, _, measure = name.partition("_")
                if name != "step":
                    tag = f"{measure}/{part}" if part in ("train", "validation") else name
                    event.summary.value.add(tag=tag, simple_value=value)
            records.write(event.SerializeToString())
    for each in outdated:
        each.unlink()
