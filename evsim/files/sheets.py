"""A table in a CSV file, as a script or a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from statistics import median_high
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from evsim.files.limits import MB, check_size, too_large
from evsim.model.errors import EvsimError, brief, shortened

Batch = tuple[Sequence[int], dict[str, Sequence[str]]]  # Each row's line, and the cells by column.
# Given a line's cells, the positions of each column's parts, or None if that is not the header.
Chooser = Callable[[list[str]], dict[str, list[int]] | None]

BLANKS = ("", "none", "null", "na", "n/a", "<na>")  # As Python, SQL, R and pandas write "no value".
NO_NUMBER = frozenset((*BLANKS, "nan", "nat", "#n/a"))
MOST_BYTES = 4000 * MB
MOST_LINES = 50_000_000
LONGEST_LINE = 1_000_000  # Characters.
_DELIMITERS = ",;\t|"
_PREAMBLE = 50  # Lines of text in which to look for the header.
# Speed: with fewer rows alive than the garbage collector's threshold, it seldom runs.
_BATCH = 256
_BREAK = re.compile(r"\r\n|\r|\n")
_DECIMAL = re.compile(r"\s*[-+−]?(?:\d*[.,])?\d+(?:[eE][-+]?\d+)?\s*")
_THOUSANDS = {
    mark: re.compile(rf"^ *[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}} *$", re.MULTILINE) for mark in ".,"
}


class NoHeader(Exception):
    """No line was chosen as the header. These `cells`, if any, look most like one."""

    def __init__(self, line: int, cells: list[str]) -> None:
        self.line, self.cells = line, cells


class Sheet:
    """Reads columns in batches. Lines above the header and blank rows are skipped.

    The header is the first line that one of the `choosers` accepts. If there are none, it is the
    first that has one of the `known` names, and every column with a name is read.
    """

    def __init__(
        self,
        name: str,
        file: TextIO,
        choosers: Sequence[Chooser],
        known: Sequence[str],
        what: str = "a log",
        most_bytes: int | None = None,
    ) -> None:
        self._name = name
        text = self._within_limits(file, what, most_bytes or MOST_BYTES)
        self.chosen = 0  # Which of the choosers accepted it.
        self.columns: dict[str, list[int]] = {}
        found = self._find_header(text, choosers) if choosers else self._find_any(text, known)
        self.header_line, self._delimiter, self.header = found
        for position, column in enumerate(() if choosers else self.header):
            if column and self.columns.setdefault(column, [position]) != [position]:
                raise self.error(self.header_line, f"two columns are named {column!r}. Rename one.")
        # A first column with no name is an index. Any other would lose values that were meant.
        self._unnamed = [p for p, name in enumerate(self.header) if p and not name and not choosers]
        self._reader = _reader(text, self._delimiter, strict=True)
        self._width = _width(self.header)
        self._decimal: set[str] = set()  # The marks that some number shows to be decimal.
        self._doubtful: dict[str, tuple[int, str, str]] = {}

    def __iter__(self) -> Iterator[Batch]:
        while True:
            first = self.header_line + self._reader.line_num + 1
            rows: list[list[str]] = []
            try:
                rows.extend(islice(self._reader, _BATCH))
            except csv.Error as error:
                cause = (
                    f"a cell is longer than the limit of {csv.field_size_limit():,} characters. "
                    "Is a quote left open?"
                    if "field limit" in str(error)
                    else f"this row is not valid CSV ({error}). Close its quotes, and double any "
                    "quote inside a cell."
                )
                raise self.error(_lines(first, rows)[-1], cause) from None
            if not rows:
                break
            lines: Sequence[int] = range(first, self.header_line + self._reader.line_num + 1)
            if len(lines) != len(rows):
                lines = _lines(first, rows)[:-1]
            table = list(zip(*rows, strict=False))
            # Speed: nearly every batch is a full rectangle, with no row that could be blank.
            regular = len(table) == self._width == max(map(len, rows))
            if not (regular and all(map(str.strip, table[next(iter(self.columns.values()))[0]]))):
                lines, table = self._tidy(lines, rows)
            for position in (p for p in self._unnamed if p < min(self._width, len(table))):
                for line, cell in zip(lines, table[position], strict=True):
                    if cell.strip():
                        raise self.error(line, f"{brief(cell)} is in a column that has no name.")
            if lines:
                yield lines, {name: _joined(table, parts) for name, parts in self.columns.items()}
        self._refuse_doubtful_marks()

    def numbers(self, batch: Batch, column: str, infinite: bool = False) -> NDArray[np.float64]:
        """A column's numbers, with NaN for a blank. They are finite, unless `infinite`."""
        lines, cells = batch[0], batch[1][column]
        text = "\n".join(cells)
        for mark in ".,":
            if mark not in self._decimal and mark in text:
                self._note_mark(mark, text, batch, column)
        plain = [cell.replace(",", ".") for cell in cells] if "," in text else cells
        try:
            values = np.array([float(cell) if cell else np.nan for cell in plain])
            if np.count_nonzero(np.isfinite(values)) + cells.count("") == len(cells):
                return values
        except ValueError:
            pass
        found = zip(lines, cells, strict=True)
        return np.array([self._number(line, cell, column, infinite) for line, cell in found])

    def with_points(self, batch: Batch, column: str) -> list[str]:
        """A column's cells, with a decimal point in each that is a number with a decimal comma."""
        numbers = {
            line: c
            for line, c in zip(batch[0], batch[1][column], strict=True)
            if _DECIMAL.fullmatch(c)
        }
        text = "\n".join(numbers.values())
        for mark in ".,":
            if mark not in self._decimal and mark in text:
                self._note_mark(mark, text, ([*numbers], {column: [*numbers.values()]}), column)
        return [
            cell.replace(",", ".").replace("−", "-") if line in numbers else cell
            for line, cell in zip(batch[0], batch[1][column], strict=True)
        ]

    def error(self, line: int, message: str) -> EvsimError:
        return EvsimError(f"{self._name}, line {line}: {message}")

    def _within_limits(self, file: TextIO, what: str, most_bytes: int) -> Iterator[str]:
        check_size(file, most_bytes, what)
        size = 0
        # With room for a line's ending, so that no line within the limit is cut.
        for line, text in enumerate(iter(partial(file.readline, LONGEST_LINE + 2), ""), 1):
            size += (length := len(text))
            if length > LONGEST_LINE and len(text.rstrip("\r\n")) > LONGEST_LINE:
                raise self.error(line, f"a line has at most {LONGEST_LINE:,} characters.")
            if line > MOST_LINES:
                raise self.error(line, f"{what} has at most {MOST_LINES:,} lines.")
            if size > most_bytes:
                raise too_large(self._name, most_bytes, what)
            yield text

    def _find_header(
        self, file: Iterator[str], choosers: Sequence[Chooser]
    ) -> tuple[int, str, list[str]]:
        """Its line, its delimiter, and its names."""
        widest: dict[int, list[str]] = {}
        for line, splits in _first_lines(file):
            headers = {each: [cell.strip() for cell in cells] for each, cells in splits.items()}
            for delimiter, names in headers.items():
                for chosen, choose in enumerate(choosers if len(names) > 1 else ()):
                    try:
                        columns = choose(names)
                    except ValueError as error:
                        raise self.error(line, str(error)) from None
                    if columns:
                        self.chosen, self.columns = chosen, columns
                        return line, delimiter, names
            widest[line] = max(headers.values(), key=_width)
        # A title is narrower than most rows, and the header is not.
        usual = max(median_high([_width(names) for names in widest.values()] or [0]), 2)
        line = next((line for line, names in widest.items() if _width(names) >= usual), 0)
        is_text = line and "\0" not in "".join(widest[line])
        raise NoHeader(line, widest[line] if is_text else [])

    def _find_any(self, file: Iterator[str], known: Sequence[str]) -> tuple[int, str, list[str]]:
        """The same, with each name that is known spelt as it is there."""
        spelling = {name.lower(): name for name in known} | {name: name for name in known}
        for line, splits in _first_lines(file):
            headers = {
                delimiter: [
                    spelling.get(c) or spelling.get(c.lower(), c) for c in map(str.strip, cells)
                ]
                for delimiter, cells in splits.items()
            }
            counts = {d: sum(name in spelling for name in names) for d, names in headers.items()}
            if counts[best := max(counts, key=counts.__getitem__)]:
                return line, best, headers[best]
        raise EvsimError(
            f"{self._name} needs a header row that names some of "
            f"{shortened(', '.join(known), 300)}, and must be saved as CSV in UTF-8."
        )

    def _tidy(
        self, lines: Sequence[int], rows: list[list[str]]
    ) -> tuple[list[int], list[tuple[str, ...]]]:
        kept = {line: row for line, row in zip(lines, rows, strict=True) if "".join(row).strip()}
        for line, row in kept.items():
            short = len(row) < self._width
            if short or (len(row) > self._width and "".join(row[self._width :]).strip()):
                fix = (
                    "Give it every column, even the empty ones."
                    if short
                    else f"Put quotes round a cell that contains {self._delimiter!r}."
                )
                text = self._delimiter.join(row)[:100]
                raise self.error(
                    line, f"the header has {self._width} cells, but {text!r} has {len(row)}. {fix}"
                )
        return list(kept), list(zip(*kept.values(), strict=False))

    def _number(self, line: int, cell: str, column: str, infinite: bool) -> float:
        if cell.strip().lower() in NO_NUMBER:
            return np.nan
        try:
            value = float(cell.replace(",", ".").replace("−", "-"))
            if math.isfinite(value) or (infinite and value > 0):
                return value
        except ValueError:
            pass
        raise self.error(
            line,
            f"{column} is {brief(cell)}. Write a finite number such as 1250.5, with no unit or "
            "thousands separator, or leave the cell empty if there is no such time.",
        )

    def _note_mark(self, mark: str, text: str, batch: Batch, column: str) -> None:
        doubtful = _THOUSANDS[mark].findall(text)
        if len(doubtful) < text.count(mark):
            self._decimal.add(mark)
        elif mark not in self._doubtful:
            cells = zip(batch[0], batch[1][column], strict=True)
            line, cell = next(found for found in cells if mark in found[1])
            self._doubtful[mark] = (line, column, cell.strip())

    def _refuse_doubtful_marks(self) -> None:
        """1,250 is a fraction only if the rest of the file says so."""
        usual = {".", ","} if self._delimiter == ";" and len(self._doubtful) == 1 else {"."}
        for mark, (line, column, cell) in self._doubtful.items():
            if mark not in (self._decimal or usual):
                raise self.error(
                    line,
                    f"{column} is {cell!r}, which could be {cell.replace(mark, '')} or a fraction. "
                    "Write every number with a decimal point and no thousands separator.",
                )


def _first_lines(file: Iterator[str]) -> Iterator[tuple[int, dict[str, list[str]]]]:
    """Those that might be the header, each with its cells under each delimiter."""
    written = ((line, text) for line, text in enumerate(file, 1) if text.strip(" ,;\t\r\n"))
    for line, text in islice(written, _PREAMBLE):
        start = [text[: csv.field_size_limit()]]
        yield line, {each: next(_reader(start, each, strict=False)) for each in _DELIMITERS}


def _width(header: list[str]) -> int:
    return max((position for position, name in enumerate(header, 1) if name), default=0)


def _joined(table: list[tuple[str, ...]], parts: list[int]) -> Sequence[str]:
    """A date with no time of day is no time, so a cell is empty if any of its parts is."""
    if len(parts) == 1:
        return table[parts[0]]
    rows = zip(*(map(str.strip, table[part]) for part in parts), strict=True)
    return [" ".join(row) if NO_NUMBER.isdisjoint(map(str.lower, row)) else "" for row in rows]


def _reader(lines: Any, delimiter: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _lines(first: int, rows: list[list[str]]) -> list[int]:
    """The line on which each row starts, and the one after. A quoted cell may span lines."""
    heights = (1 + len(_BREAK.findall(" ".join(row))) for row in rows)
    return list(accumulate(heights, initial=first))
