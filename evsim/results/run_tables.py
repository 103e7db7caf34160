"""The CSV files of a run folder: their rows, and the value that each cell stands for."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from evsim.engine.time.ticks import LAST_TIME
from evsim.files.formats import Text, as_cell, as_plain, from_json
from evsim.model.errors import EvsimError

LONGEST_LINE = 10**8  # Characters.
_TITLE_LINES = 50
TRUTH = {"true": True, "false": False}
_NUMBER = re.compile(r"-?(\d++(\.\d*+)?(e[-+]?\d++)?|inf|nan)", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?\d++,\d++(e[-+]?\d++)?", re.ASCII | re.IGNORECASE)


def read_table(
    path: Path, columns: Sequence[str], convert: Callable[[list[str]], Any]
) -> Iterator[Any]:
    """The names of its further columns, and then each row converted, with `columns` first."""
    if not path.is_file():  # A pipe or a device would never end.
        raise EvsimError(f"Cannot read {path}. There is no such file.")
    number = 0

    def lines(file: TextIO) -> Iterator[str]:
        nonlocal number
        while line := file.readline(LONGEST_LINE + 1):
            number += 1
            if len(line) > LONGEST_LINE:
                raise ValueError(f"a line may have at most {LONGEST_LINE:,} characters")
            yield line

    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rest = lines(file)
            reader, header, order = _find_header(path, rest, columns)
            yield [text_of(header[place]) for place in order[len(columns) :]]
            commas = reader.dialect.delimiter == ","
            while (row := _next_row(reader)) is not None:
                if not "".join(row).strip():
                    continue
                if len(row) != len(header):
                    raise ValueError(f"{len(row)} cells, where the header has {len(header)}")
                cells = [*map(row.__getitem__, order)]
                yield convert(cells if commas else [*map(_with_decimal_point, cells)])
    except OSError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    except UnicodeError:
        raise EvsimError(f"{path} is not in UTF-8. Save it as CSV in UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise EvsimError(f"{path}, line {number}: {error}.") from None


def _next_row(reader: Iterator[list[str]]) -> Any:
    """None at the end. A measure may be a long list, and csv has one limit for the process."""
    before = csv.field_size_limit(LONGEST_LINE)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(before)


def _find_header(
    path: Path, lines: Iterator[str], columns: Sequence[str]
) -> tuple[Any, list[str], list[int]]:
    """A reader of the rows, the header, and the places of `columns` and then of the others."""
    for line in islice(lines, _TITLE_LINES):
        for delimiter in ",;\t|":
            cells = _next_row(csv.reader([line], delimiter=delimiter))
            names = [name.strip().lower() for name in cells]
            if set(columns) <= set(names):
                # Otherwise a leading space is part of a text.
                spaced = line.count(delimiter) == line.count(f"{delimiter} ") > 0
                reader = csv.reader(
                    chain([line], lines), delimiter=delimiter, skipinitialspace=spaced, strict=True
                )
                header, order = _next_row(reader), [*map(names.index, columns)]
                if header[order[0]].endswith(" "):  # Otherwise a last space is part of a name.
                    header = [name.rstrip() for name in header]
                return reader, header, order + [n for n in range(len(header)) if n not in order]
    raise EvsimError(f"{path} needs the header that evsim wrote, with {', '.join(columns)}.")


def marked(value: Any) -> Any:
    """Text that would be read back as something else gets an apostrophe."""
    if type(value) is int:
        return as_plain(value)
    if type(value) is not str:
        return value
    if _NUMBER.fullmatch(value) or _DECIMAL_COMMA.fullmatch(value):
        return Text(value)
    try:
        return value if value_of(value) == value else Text(value)
    except ValueError:
        return Text(value)


def as_stored(value: Any) -> Any:
    """What a sample comes back as, once it has been saved and read."""
    return None if value is None else value_of(str(as_cell(marked(value))))


def text_of(cell: str) -> str:
    return cell.removeprefix("'")


def value_of(cell: str) -> Any:
    if _NUMBER.fullmatch(cell):
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)
    if cell.startswith(("[", "{")):
        try:
            return from_json(cell)
        except json.JSONDecodeError:
            return cell
    return TRUTH.get(cell.lower(), text_of(cell)) if cell else None


def _with_decimal_point(cell: str) -> str:
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def id_of(cell: str) -> int:
    try:
        return int(cell.removesuffix(".0"))  # As pandas saves a column that has empty cells.
    except ValueError:
        raise ValueError(f"{cell!r:.60} is not an id") from None


def time_of(cell: str) -> float:
    try:
        if 0 <= (time := float(cell)) <= LAST_TIME:
            return time
    except ValueError:
        pass
    raise ValueError(f"{cell!r:.60} is not a time")


def word_of(cell: str, words: Iterable[str]) -> str:
    if (word := cell.strip().lower()) not in words:
        raise ValueError(f"{cell!r:.60} is not one of {', '.join(words)}")
    return word


def check_ending(path: Path, written: int | None) -> None:
    """Refuse a file that lacks part of its last line. `written` is the size that it had."""
    with path.open("rb") as file:
        size = file.seek(-1, os.SEEK_END) + 1
        if file.read() not in b"\r\n" and (written is None or size + 1 < written):
            raise EvsimError(
                f"{path} ends in the middle of a line, so it may have been cut short. If its last "
                "value is whole, add a line break after it."
            )
