"""Finds the rows in JSON: nested as in SQuAD and MRQA, flat, or in any of pandas' layouts."""

from collections.abc import Iterable, Iterator
from typing import Any

from spanreader.preprocessing.formats.annotations import plain_row
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.rows import LayoutError, Row, show

_CHILDREN = ("data", "paragraphs", "qas")


def json_rows(
    nodes: Iterable[Any], columns: Columns, inherited: Row | None = None
) -> Iterator[Row]:
    """A row for each question, with the title and passage of the objects around it."""
    inherited = inherited or {}
    for node in nodes:
        if isinstance(node, list):
            yield from json_rows(node, columns, inherited)
            continue
        if not isinstance(node, dict):
            raise LayoutError(f"expected an object but found {show(node)}. Give each value a name")
        node = plain_row(node, columns)
        names = columns.roles(node)
        if "question" in names:
            if "passage" in names and isinstance(node[names["passage"]], dict | list):
                yield from _by_column(node, names["passage"], columns)
            else:
                yield inherited | node
        elif "columns" in node and "data" in node:
            yield from _split_layout_rows(node, columns)
        elif key := next((key for key in _CHILDREN if key in node), None):
            shared = [names[role] for role in ("title", "passage") if role in names]
            yield from json_rows([node[key]], columns, inherited | {x: node[x] for x in shared})
        elif node and all(_is_question(value, columns) for value in node.values()):
            yield from _with_index_as_ids(list(node), node.values(), columns)
        elif set(node) != {"header"}:  # MRQA's first line
            yield inherited | node


def _is_question(value: Any, columns: Columns) -> bool:
    return isinstance(value, dict) and "question" in columns.roles(value)


def _by_column(table: Row, passage: str, columns: Columns) -> Iterable[Row]:
    """`{column: {index: value}}`, or `{column: [value]}`."""
    if not all(isinstance(cells, dict | list) for cells in table.values()):
        return [table]
    cells = {name: x if isinstance(x, dict) else dict(enumerate(x)) for name, x in table.items()}
    index = cells[passage].keys()
    if uneven := [name for name in cells if cells[name].keys() != index]:
        raise LayoutError(f"{show(uneven[0])} and {show(passage)} differ in rows. Even them out")
    return _with_index_as_ids(
        list(index), ({name: cells[name][x] for name in cells} for x in index), columns
    )


def _split_layout_rows(table: Row, columns: Columns) -> Iterator[Row]:
    """`{"columns": [name], "index": [index], "data": [[value]]}`."""
    try:
        rows = [dict(zip(map(str, table["columns"]), x, strict=True)) for x in table["data"]]
        yield from _with_index_as_ids(list(table.get("index", range(len(rows)))), rows, columns)
    except (TypeError, ValueError):
        raise LayoutError("'data' does not fit 'columns' and 'index'. Even them out") from None


def _with_index_as_ids(index: list[Any], rows: Iterable[Row], columns: Columns) -> Iterator[Row]:
    """An index that says more than 0, 1, 2... gives the ids, if no column does."""
    numbers = all(str(label) == str(number) for number, label in enumerate(index))
    for label, row in zip(index, rows, strict=True):
        yield plain_row(row if numbers else {"id": label} | row, columns)
