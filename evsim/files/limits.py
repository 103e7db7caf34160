"""What every reader needs to refuse input that is too large or too deep."""

import io
import os
import re
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from evsim.model.errors import ModelError, brief

MB = 1_000_000
MOST_DEPTH = 100


def too_large(name: object, most: int, what: str) -> ModelError:
    return ModelError(f"{name} is larger than {most / MB:,g} MB, which is the limit for {what}.")


def too_deep(name: object) -> ModelError:
    return ModelError(f"{name} is nested too deeply. The limit is {MOST_DEPTH} levels.")


def check_brackets(text: str, name: object) -> None:
    """Refuse text that would overflow the stack of a parser that recurses at each bracket."""
    steps = (1 if found[0] in "([{" else -1 for found in re.finditer(r"[][(){}]", text))
    if any(depth > MOST_DEPTH for depth in accumulate(steps)):
        raise too_deep(name)


def check_size(file: IO[Any], most: int, what: str) -> None:
    """A pipe or a device shows no size, so its reader must also count as it reads."""
    if os.fstat(file.fileno()).st_size > most:
        raise too_large(file.name, most, what)


def read_bytes(path: Path, most: int, what: str) -> io.BytesIO:
    """A whole file of up to `most` bytes."""
    if "\0" in str(path):
        raise ModelError(f"{brief(str(path))} cannot be the name of a file, as it holds a NUL.")
    content = io.BytesIO()
    with path.open("rb") as file:
        check_size(file, most, what)
        while chunk := file.read(MB):  # One read of `most` bytes would reserve them all.
            content.write(chunk)
            if content.tell() > most:
                raise too_large(path, most, what)
    content.seek(0)
    return content


def read_text(path: Path, most: int, what: str, errors: str = "strict") -> str:
    """A whole file of up to `most` bytes of UTF-8, without a BOM, and with any line ending."""
    with io.TextIOWrapper(read_bytes(path, most, what), "utf-8-sig", errors) as file:
        return file.read()
