"""The interaction matrix as a terminal table."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from evsim.view.matrix import Matrix
from evsim.view.terminal.audit import printable

_NARROWEST = 14  # Characters in a column, below which words break.


def show_matrix(console: Console, title: str, matrix: Matrix) -> None:
    console.print(title, style="bold", soft_wrap=True)
    _show_rows(console, matrix)
    for process in matrix.processes:
        name, summary = printable(process["name"]), printable(process["summary"])
        console.print(Text.assemble((name, "bold"), " ", summary))


def _show_rows(console: Console, matrix: Matrix) -> None:
    if not matrix.sources:
        console.print("The matrix has no rows.")
        return
    corner, *targets = matrix.headers
    # Targets that do not fit go on in another table.
    across = max(console.width // (_NARROWEST + 3) - 1, 1)
    for first in range(0, len(targets), across):
        part = slice(first, first + across)
        columns = (Column(name, overflow="fold") for name in (corner, *targets[part]))
        table = Table(*columns, box=box.SQUARE, show_lines=True)
        for source, cells in zip(matrix.sources, matrix.cells, strict=True):
            texts = (
                Text("\n\n").join(
                    Text.assemble((printable(row["interaction"]), "bold"), "\n", row["summary"])
                    for row in cell
                )
                for cell in cells[part]
            )
            table.add_row(Text(source, "bold"), *texts)
        console.print(table)
