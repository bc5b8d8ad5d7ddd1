"""One table as Markdown, CSV or LaTeX. A cell is always text, never markup."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

import tabulate

from spanreader.evaluation.details import spreadsheet_text
from spanreader.outputs import printable

Table = Sequence[Sequence[str]]  # the first row is the header

# What tabulate leaves as it is. `\\` would read the first three as its own.
_MORE_LATEX = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "\u00b1": r"$\pm$"}


def from_rows(rows: Sequence[Mapping[str, str]]) -> Table:
    """From cells by their column's name. A column that is empty throughout is left out."""
    names = dict.fromkeys(name for row in rows for name in row)
    header = [name for name in names if any(row.get(name) for row in rows)]
    return [header, *([row.get(name, "") for name in header] for row in rows)]


def markdown(table: Table, aligned: bool = False) -> str:
    def escape(cell: str) -> str:
        # An underscore between letters or digits is already plain.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)

    return _laid_out(table, "github", escape, aligned)


def comma_separated(table: Table) -> str:
    text, rows = io.StringIO(), ([spreadsheet_text(printable(x)) for x in row] for row in table)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def latex(table: Table) -> str:
    escapes = str.maketrans(tabulate.LATEX_ESCAPE_RULES | _MORE_LATEX)
    return _laid_out(table, "latex_raw", lambda cell: cell.translate(escapes), aligned=True)


def _laid_out(table: Table, style: str, escape: Callable[[str], str], aligned: bool) -> str:
    header, *rows = ([escape(printable(" ".join(cell.split()))) for cell in row] for row in table)
    align = "left" if aligned else None
    return tabulate.tabulate(rows, header, style, stralign=align, disable_numparse=True) + "\n"


FORMATS: dict[str, Callable[[Table], str]] = {"md": markdown, "csv": comma_separated, "tex": latex}
