"""One table as Markdown, CSV or LaTeX. A cell is always text, never markup."""

import csv
import io
import re
from collections.abc import Sequence

from spanreader.inference.details import spreadsheet_text

Table = Sequence[Sequence[str]]  # the first row is the header

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or `\\` would read them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\u00b1": r"$\pm$",
}


def markdown(table: Table) -> str:
    def escape(cell: str) -> str:
        # An underscore between letters or digits is already plain.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(cell))

    header, *rows = (f"| {' | '.join(map(escape, row))} |" for row in table)
    return "\n".join([header, "|" + "---|" * len(table[0]), *rows]) + "\n"


def comma_separated(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in table)
    return text.getvalue()


def latex(table: Table) -> str:
    escapes = str.maketrans(_LATEX)
    header, *rows = (
        " & ".join(_one_line(x).translate(escapes) for x in row) + r" \\" for row in table
    )
    begin = rf"\begin{{tabular}}{{{'l' * len(table[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def _one_line(cell: str) -> str:
    return " ".join(cell.split())


FORMATS = {"md": markdown, "csv": comma_separated, "tex": latex}
