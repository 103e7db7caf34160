"""The matrix file: an entry for each row to add or remove."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import inf

from evsim.ioda.blocks import Block, Blocks, Word
from evsim.ioda.text import MARKS, File, Finding, Place, lines_of
from evsim.model.errors import brief, suggest

_FIELD = re.compile(r"[^\s,()]+")
_NUMBER = re.compile(r"[-+]?(([0-9]++\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|infinity)", re.IGNORECASE)
_NAME = re.compile(r"[^\W_][-\w]*\??")
# The start of a row, behind what the original takes for the mark of a comment.
_HIDDEN_ROW = re.compile(r"""[-+\s,()"']*+[-\w\ufffd]+[\s,();"']+([-\w]+)[\s,();"']+[-+.]*\d""")
_PLURALS = {"patch": "patches", "turtle": "turtles"}
_PLAIN = ("random", "random-int", "all")
_KEYED = ("best", "all-best", "prorata", "filter")


@dataclass(frozen=True)
class MatrixEntry:
    """Two are equal if they are the same row. Breeds and names are in lower case."""

    place: Place = field(compare=False)
    removal: bool = field(compare=False)
    source: str
    interaction: str
    priority: float
    update: bool = False
    target: str | None = None
    distance: float = 0.0
    policy: str = "random"
    key: str | None = None  # The primitive that the policy names.
    least: int = 1
    most: int | None = None  # With `least`, the bounds of NUMBER.

    @property
    def breeds(self) -> list[str]:
        return [self.source, self.target] if self.target else [self.source]

    def uses(self, block: Block) -> Iterator[tuple[str, Word, str]]:
        """The primitives that it calls: the breed, the word, and test, action, key or filter."""
        for role, words in (("test", block.tests), ("action", block.actions)):
            for word in words:
                if breed := self.target if word.on_target else self.source:
                    yield breed, word, role
        if self.key and self.target:
            word = Word(self.key, self.policy != "filter", False, self.place)
            yield (self.target, word, "key") if word.on_target else (self.source, word, "filter")


def read_entries(file: File, blocks: Blocks) -> tuple[list[MatrixEntry], list[Finding]]:
    """The rows as written, and a finding wherever some of the text counts for nothing."""
    entries: list[MatrixEntry] = []
    findings: list[Finding] = []
    for place, line in lines_of(file):
        if start := re.match(r"([-+]?)(?=[A-Za-z0-9])", line):
            entry, rest = _entry(place, start[1] == "-", _fields(line[start.end() :]), blocks)
            entries.append(entry)
            if rest and not rest[0].startswith(MARKS):
                findings.append(Finding(place, f"{brief(' '.join(rest))} is ignored."))
        elif (hidden := _HIDDEN_ROW.match(line)) and hidden[1].lower() in blocks:
            raise place.error(
                "This looks like a row, but NetLogo would skip it as a comment. To use it, start "
                "the line with the breed, or with a sign joined to the breed. To leave it out, "
                "start the line with ';'."
            )
    return entries, findings


def net_entries(entries: Iterable[MatrixEntry]) -> tuple[list[MatrixEntry], list[MatrixEntry]]:
    """The matrix that the entries add up to, and those of them that change nothing."""
    matrix: dict[MatrixEntry, None] = {}
    redundant = []
    for entry in entries:
        if entry.removal != (entry in matrix):
            redundant.append(entry)
        elif entry.removal:
            del matrix[entry]
        else:
            matrix[entry] = None
    return [*matrix], redundant


def breed_name(text: str) -> str:
    return _PLURALS.get(text.lower(), text.lower())


def _fields(text: str) -> list[str]:
    """A ';' starts a comment, unless the row could not have ended yet: then it separates."""
    fields = _FIELD.findall(text.partition(";")[0])
    return fields if len(fields) >= 3 else _FIELD.findall(text.replace(";", " "))


def _entry(
    place: Place, removal: bool, fields: list[str], blocks: Blocks
) -> tuple[MatrixEntry, list[str]]:
    """The row, and the fields that are left over."""
    if len(fields) < 3:
        swapped = not blocks and "interaction" in map(str.lower, fields)
        raise place.error(
            "This looks like an interactions file. Give that first, and the matrix second."
            if swapped
            else "A row needs a source, an interaction and a priority. Start a comment with ';'."
        )
    source, name, priority, *tail = fields
    if name.lower() not in blocks:
        advice = suggest(name, (block.name for block in blocks.values()))
        if name.lower() == "interaction":
            advice = "Give the interactions file first, and the matrix second."
        raise place.error(f"There is no interaction {brief(name)}. {advice}")
    if not _NUMBER.fullmatch(priority) or abs(float(priority)) == inf:
        raise place.error(f"The priority must be a finite number, not {brief(priority)}.")
    entry = MatrixEntry(place, removal, _breed(source, place), name.lower(), float(priority))
    if not tail or tail[0].lower() == "update":
        return replace(entry, update=bool(tail)), tail[1:]
    target = _breed(tail[0], place)
    distance = tail[1] if len(tail) > 1 else "0"
    if not _NUMBER.fullmatch(distance) or float(distance) < 0:
        raise place.error(f"The distance must be zero or more, or Infinity, not {brief(distance)}.")
    targeted = replace(entry, target=target, distance=float(distance))
    if len(tail) > 2:
        targeted = _with_policy(targeted, tail[2])
    return entry if target == "nobody" else targeted, tail[3:]


def _breed(text: str, place: Place) -> str:
    if _NUMBER.fullmatch(text) or not _NAME.fullmatch(text):
        raise place.error(f"Expected a breed, not {brief(text)}.{_decimal_comma(text)}")
    return breed_name(text)


def _decimal_comma(text: str) -> str:
    return " A number's decimals follow a point, not a comma." if text.isdigit() else ""


def _with_policy(entry: MatrixEntry, text: str) -> MatrixEntry:
    policy, colon, argument = text.lower().partition(":")
    if policy in _PLAIN and not colon:
        return replace(entry, policy=policy)
    if policy in _KEYED:
        if not (_NAME.fullmatch(argument) and argument.isascii()):
            raise entry.place.error(
                f"Write {policy.upper()}:name, with a primitive, not {brief(text)}."
            )
        return replace(entry, policy=policy, key=argument)
    if policy == "number":
        if match := re.fullmatch(r"(?=.*[0-9])([0-9]{0,9})(?:(-)([0-9]{0,9}))?", argument):
            low, dash, high = match.groups()
            top = high if dash else low
            least, most = max(int(low or 1), 1), int(top) if top else None
            if most is None or least <= most:
                return replace(entry, policy=policy, least=least, most=most)
        raise entry.place.error(
            f"{brief(text)} allows no number of targets. Write NUMBER:3, NUMBER:2-5, NUMBER:2- or "
            "NUMBER:-5."
        )
    known = map(str.upper, (*_PLAIN, *_KEYED, "number"))
    advice = _decimal_comma(text) or f" {suggest(policy, known)}"
    raise entry.place.error(f"There is no policy {brief(text)}.{advice}")
