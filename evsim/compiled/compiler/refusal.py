"""The error for code that cannot be compiled, in a form that survives its way through Numba."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import errors


class Refusal(errors.TypingError):  # type: ignore[misc]
    """Code that cannot be compiled. Numba passes on only an error's text, so the text is marked."""

    def __init__(self, reason: str, place: tuple[str, int] | None = None) -> None:
        self.reason, self.place = reason, place
        file, line = place or ("", 0)
        super().__init__(f"\x02{file}\x1f{line}\x1f{reason}\x03", highlighting=False)


@contextmanager
def at_line_of(statement: Any) -> Iterator[None]:
    """Give a refusal this statement's line."""
    try:
        yield
    except Refusal as refusal:
        raise errors.TypingError(str(refusal), loc=statement.loc) from None
