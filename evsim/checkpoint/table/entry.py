"""One entry of the table."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stored:
    """A class, an enum or a function. A class also has the fields of its bases' entries.

    Each field is written `name=attribute`, or once if the two are the same.
    """

    tag: str
    place: str  # Its module within evsim, and its name there.
    fields: str = ""
    optional: str = ""  # Fields that an instance may lack.
    rebuilt: str = ""  # Attributes that are not stored.
    rebuild: str = ""  # The method that makes them, once the fields are set.
    paths: str = ""  # Attributes that are stored without their folders.
    blank: tuple[Any, ...] | None = None  # For a class that only its constructor can make.
    extensible: bool = False  # Whether a modeller may give an instance other attributes.
