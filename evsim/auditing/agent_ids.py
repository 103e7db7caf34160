"""Which agents a cell of a log names. A space may part two ids, or lie inside one."""

import ast
import re
import string
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from evsim.files.formats import RISKY
from evsim.files.sheets import BLANKS
from evsim.model.errors import brief

_NOBODY = {*BLANKS, "nan", "nobody", "-", "set()"}
# East Asian keyboards type full-width letters and digits, and fixed-width exports pad with NULs.
_PLAIN = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits} | {0: " "}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DIGITS = re.compile(r"[0-9 ]*")
_NUMBERED_LIST = re.compile(r"[(\[][0-9]+(?:, [0-9]+)*,?[)\]]")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")  # pandas turns a column of ids with a gap into floats.
_NUMPY = re.compile(r"np\.\w+\((.*)\)")
_BREED = r"[^\W\d][^\s\d,;()]*(?: -?\d+)+"  # NetLogo's "turtle 3" or "patch 2 -5".
_BREEDS = re.compile(rf"{_BREED}(?: {_BREED})*")
_BRACKETED = re.compile(rf"\(({_BREED})\)")
_QUOTED = r"""(?<![\w\\])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NESTED = rf"{_QUOTED}|\([^()]*\)|\[[^\[\]]*\]"
_WRAPPED = re.compile(_NESTED)
_ITEM = re.compile(rf"(?:{_NESTED}|[^,])+")
_WORD = re.compile(rf"(?:{_NESTED}|\S)+")
_ONE_GROUP = re.compile(rf"\((?:{_NESTED}|[^()])*+\)|\[.*\]|\{{.*\}}")
_PUNCTUATION = re.compile(r" ?[,;|] ?")


class Ambiguous(ValueError):
    """A cell that cannot be read with confidence. The message goes on from "targets is ..., "."""

    cell = ""


def text_of(cell: str) -> str:
    """Without padding, or the apostrophe that keeps a spreadsheet from running it."""
    text = cell.translate(_PLAIN).strip()
    if text.startswith("'") and text.startswith(RISKY, 1):
        text = text[1:]
    return unicodedata.normalize("NFC", " ".join(text.split()))


def one_id(cell: str) -> str:
    """The one spelling of an id that may be written in several ways."""
    if cell.isalnum() and cell.isascii():  # Speed.
        return cell
    text = text_of(cell)
    found = _WHOLE.fullmatch(text) or _BRACKETED.fullmatch(text)
    return found[1] if found else text


def check_single(ids: list[str]) -> None:
    """For a column with one id in each cell. Read as one, "Ann; Bob" would hold neither."""
    known = set(ids)
    for id in ids:
        if len(parts := _PUNCTUATION.split(id)) > 1 and not known.isdisjoint(filter(None, parts)):
            doubt = _one_or_several(id, parts)
            doubt.cell = id
            raise doubt


class Targets:
    """Reads `targets` cells in the light of the ids that the same file shows alone."""

    def __init__(self, sources: Iterable[str], cells: Iterable[str]) -> None:
        self._sources = set(sources)
        self._sizes = {1, *(id.count(" ") + 1 for id in self._sources)}  # In words.
        self._longest = max(self._sizes)
        self._cells = cells
        self.unsure: str | None = None  # A cell that was split, though no word of it stands alone.

    def read(self, cells: list[str]) -> tuple[list[str], list[int]]:
        """The ids of all the cells, one cell after another, and how many each has."""
        if self._longest == 1 and _DIGITS.fullmatch(text := " ".join(cells)):  # Speed.
            return text.split(), list(map(len, map(str.split, cells)))
        ids: list[str] = []
        lengths = []
        for cell in cells:
            try:
                ids += (found := self._cell(cell))
            except Ambiguous as doubt:
                doubt.cell = cell
                raise
            lengths.append(len(found))
        return ids, lengths

    @cached_property
    def _known(self) -> set[str]:
        return self._sources | {one_id(cell) for cell in self._cells if " " not in cell.strip()}

    def _cell(self, cell: str) -> list[str]:
        if self._longest == 1 and _NUMBERED_LIST.fullmatch(cell):  # Speed.
            return cell[1:-1].replace(",", " ").split()
        text = one_id(cell)
        if text and (text in self._sources or (text.isalnum() and text.lower() not in _NOBODY)):
            return [text]
        ids = self._listed(text) if _ONE_GROUP.fullmatch(text) else self._bare(text)
        return [id for id in ids if id and (id.lower() not in _NOBODY or id in self._sources)]

    def _listed(self, text: str) -> list[str]:
        inside = text[1:-1].strip()
        if inside.startswith("agentset,"):
            raise Ambiguous("which does not say who is in it. Log [self] of the agentset.")
        items = _ITEM.findall(inside)
        if items != [inside]:
            return [_item(item) for item in items]
        return self._bare(inside)  # NetLogo and numpy write no commas.

    def _bare(self, text: str) -> list[str]:
        if text in self._sources:
            return [text]
        words = _WORD.findall(text)
        ids = [_item(word) for word in words]
        if words and all(_WRAPPED.fullmatch(word) for word in words):
            return ids
        if len(parts := _PUNCTUATION.split(text)) > 1:
            if any(part and (part in self._known or _NUMBER.fullmatch(part)) for part in parts):
                raise _one_or_several(text, parts)
            return [text]
        if len(ids) < 2 or all(id in self._known or _NUMBER.fullmatch(id) for id in ids):
            return ids
        if _BREEDS.fullmatch(text):
            return re.findall(_BREED, text)
        if self._longest == 1:
            if self._known.isdisjoint(id for id in ids if not _NUMBER.fullmatch(id)):
                self.unsure = self.unsure or text
            return ids
        runs = (" ".join(ids[at : at + size]) for at in range(len(ids)) for size in self._sizes)
        if not self._known.isdisjoint(runs):
            raise _one_or_several(text, ["first id", "second id"])
        return [text]


def _item(text: str) -> str:
    """An id as Python or NetLogo prints it inside a list."""
    text = text.strip()
    if found := _NUMPY.fullmatch(text):
        text = found[1]
    if re.fullmatch(_QUOTED, text):
        with suppress(SyntaxError, ValueError):
            text = ast.literal_eval(text)
    return one_id(text)


def _one_or_several(text: str, parts: list[str]) -> Ambiguous:
    return Ambiguous(f"which could be one id or several. Write {brief([text])} or {brief(parts)}.")
