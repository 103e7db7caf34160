"""A log's columns as they were read, before they are given a meaning."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsim.model.errors import EvsimError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Texts:
    """A column whose row i has `values[codes[i]]`, so that each is interpreted only once."""

    values: list[Any]
    codes: Ints

    def renamed(self, rename: Callable[[Any], Any]) -> "Texts":
        names = Numbering()
        codes = names.add([rename(value) for value in self.values])
        return Texts(list(names.values), codes[self.codes])

    def equal(self, value: Any) -> Bools:
        found: Bools = self.codes == (self.values.index(value) if value in self.values else -1)
        return found


class Numbering:
    """Numbers values as they first appear."""

    def __init__(self) -> None:
        self.values: dict[Any, int] = defaultdict(count().__next__)
        self._batches: list[Ints] = []

    def add(self, cells: Sequence[Any]) -> Ints:
        self._batches.append(np.fromiter(map(self.values.__getitem__, cells), np.int64, len(cells)))
        return self._batches[-1]

    def texts(self) -> Texts:
        return Texts(list(self.values), joined(self._batches))


@dataclass
class Rows:
    """The columns by role. A missing number is NaN."""

    file: str | None
    lines: Ints  # Without a file, only their number matters.
    texts: dict[str, Texts]
    numbers: dict[str, Floats]
    ids: list[Any] = field(default_factory=list)  # Empty if there is no such column.
    warnings: list[str] = field(default_factory=list)
    start_unknown: Bools | None = None  # It did start, but the log does not say when.

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, which: Ints) -> "Rows":
        return replace(
            self,
            lines=self.lines[which],
            texts={role: Texts(t.values, t.codes[which]) for role, t in self.texts.items()},
            numbers={role: values[which] for role, values in self.numbers.items()},
            ids=[self.ids[row] for row in which.tolist()] if self.ids else [],
        )

    def fill(self, role: str, value: str) -> None:
        self.texts[role] = Texts([value], np.zeros(len(self), np.int64))

    def warn(self, which: Bools, message: str) -> None:
        if which.any():
            first = self.lines[which].min()
            self.warnings.append(f"{message}: {np.count_nonzero(which):,}, from line {first}.")

    def refuse(self, wrong: Bools, message: str) -> None:
        if wrong.any():
            raise self.error(wrong, message)

    def error(self, wrong: Bools, message: str) -> EvsimError:
        first = int(wrong.argmax())
        if self.file is None:
            return EvsimError(f"Record {self.ids[first]}: {message}")
        return EvsimError(f"{self.file}, line {self.lines[first]}: {message}")


def option(flag: str, keyword: str = "") -> str:
    """An option, as a message names it to users of the command and of Python."""
    return f"--{flag} ({keyword or flag.split()[0].replace('-', '_')}= in read_log)"


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Each range(start, start + length), one after another."""
    shifts: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.arange(len(shifts)) + shifts


def joined(batches: list[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *batches])
