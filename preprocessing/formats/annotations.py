"""Makes plain rows of what Label Studio, doccano and Prodigy export.

These tools export a task that nobody has marked like one that has no answer, so it is unlabelled.
"""

from typing import Any

from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.rows import LayoutError, Row

_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_SPAN_KEYS = ("spans", "label", "labels", "entities", "annotations")


def plain_row(row: Row, columns: Columns) -> Row:
    """Any other row is returned as it is."""
    if "annotations" in row and isinstance(row.get("data"), dict):
        return _label_studio(_flattened(row), columns)
    if "annotation_id" in row or any(map(_are_label_studio_spans, row.values())):
        return _label_studio(row, columns)
    if "_input_hash" in row or isinstance(row.get("text", row.get("data")), str):
        return _doccano_or_prodigy(row, columns)
    return row


def _are_label_studio_spans(spans: Any) -> bool:
    first = spans[0] if isinstance(spans, list) and spans else None
    return isinstance(first, dict) and "labels" in first and "start" in first


def _flattened(task: Row) -> Row:
    """Label Studio's full export, in the shape of its short one."""
    entered: dict[str, list[Any]] = {}
    try:
        for annotation in task["annotations"]:
            for result in [] if annotation.get("was_cancelled") else annotation["result"]:
                value = result.get("value", {})  # a relation has none
                values = [{"labels": [], **value}] if "start" in value else value.get("text", [])
                entered.setdefault(str(result.get("from_name")), []).extend(values)
    except (TypeError, KeyError, AttributeError):
        raise LayoutError("its 'annotations' are not Label Studio's. Export them again") from None
    row = {"id": task.get("id"), **task["data"]}
    for name, values in entered.items():
        if values:
            row[name] = values[0] if len(values) == 1 and isinstance(values[0], str) else values
    return row


def _label_studio(row: Row, columns: Columns) -> Row:
    """The keys of the passage and of the spans are the user's choice."""
    row = {name: value for name, value in row.items() if name not in _BOOKKEEPING}
    if spans := [
        span for value in row.values() if _are_label_studio_spans(value) for span in value
    ]:
        row["answers"] = spans
    taken = columns.roles(row)
    if "passage" not in taken:
        texts = [x for name, x in row.items() if isinstance(x, str) and name not in taken.values()]
        if len(texts) > 1 and spans:
            texts = [text for text in texts if str(spans[0].get("text")) in text]
        if len(texts) == 1:
            row["context"] = texts[0]
    return row


def _doccano_or_prodigy(row: Row, columns: Columns) -> Row:
    row = dict(row)
    for key in ("meta", "metadata"):
        if isinstance(row.get(key), dict):
            row = row.pop(key) | row
    if isinstance(row.get("data"), str):  # older doccano
        row.setdefault("text", row.pop("data"))
    verdict = "accept"
    if row.keys() & {"spans", "_input_hash"} and row.get("answer") in (verdict, "reject", "ignore"):
        verdict = row.pop("answer")
    spans = []
    for key in _SPAN_KEYS:
        if isinstance(row.get(key), list):
            row[key] = row[key] if row[key] and verdict == "accept" else None
            spans += [span for span in row[key] or [] if isinstance(span, list | dict)]
    if spans and "answer" not in columns.roles(row):
        row["answers"] = spans
    return row
