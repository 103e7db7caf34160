"""The lines of an IODA file, and what there is to say about one."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from evsim.files.limits import MB, read_text
from evsim.model.errors import ModelError, brief

File = str | PathLike[str]
MOST_BYTES = 2 * MB
LONGEST_LINE = 10_000  # Characters.
MARKS = (";", "#", "%", "//")  # Those that nobody types without meaning a comment.


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    def error(self, message: str) -> ModelError:
        return ModelError(f"{self}: {message}")


@dataclass(frozen=True, order=True)
class Finding:
    """Something that loads, but is unlikely to be what its author meant."""

    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def lines_of(file: File) -> Iterator[tuple[Place, str]]:
    if not isinstance(file, str | PathLike):
        raise ModelError(f"Expected the path of an IODA file, not {brief(file)}.")
    path = Path(file)
    try:
        # Names are ASCII, so a byte of another encoding costs no more than a letter of a comment.
        text = read_text(path, MOST_BYTES, "an IODA file", errors="replace")
    except OSError as error:
        raise ModelError(f"Cannot read {path}. {error.strerror}.") from None
    for number, line in enumerate(text.split("\n"), 1):
        place = Place(str(path), number)
        if "\0" in line:  # It would start a comment on every line.
            raise place.error("This is not plain text, or it is UTF-16. Save it as UTF-8.")
        if len(line) > LONGEST_LINE:
            raise place.error(f"A line has at most {LONGEST_LINE:,} characters.")
        yield place, line
