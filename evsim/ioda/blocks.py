"""The interactions file: a block for each interaction."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evsim.ioda.text import MARKS, File, Finding, Place, lines_of
from evsim.model.errors import brief, suggest

_CLAUSES = ("trigger", "condition", "actions")
_KEYWORDS = (*_CLAUSES, "end")
_CLASSES = ("exclusive", "parallel")
_CODE = re.compile(r"[A-Za-z0-9_?:\s-]*")
_NAME = r"[-_]*[a-z0-9][-_a-z0-9]*"
_TEST = re.compile(rf"(not:)?(target:(not:)?)?({_NAME}\??)")
# A line that starts so is likelier to go on from the one above than to be a comment.
_CARRIED_OVER = re.compile(r"[,&|]\s*\w|[\w\ufffd]")


@dataclass(frozen=True)
class Word:
    """A primitive as a clause uses it. Its name is in lower case."""

    name: str
    on_target: bool
    negated: bool
    place: Place


@dataclass
class Block:
    """Triggers and conditions are lines, of which one must hold, of words that must all hold."""

    name: str
    exclusive: bool
    place: Place
    triggers: list[list[Word]] = field(default_factory=list)
    conditions: list[list[Word]] = field(default_factory=list)
    actions: list[Word] = field(default_factory=list)

    @property
    def tests(self) -> list[Word]:
        return [word for line in (*self.triggers, *self.conditions) for word in line]


Blocks = dict[str, Block]  # By name, in lower case.
_Lines = Iterator[tuple[Place, list[str]]]


def read_blocks(file: File) -> tuple[Blocks, list[Finding]]:
    """The interactions, and a finding wherever some of the text counts for nothing."""
    blocks: Blocks = {}
    findings: list[Finding] = []
    lines = _without_comments(file, findings)
    stray: tuple[Place, list[str]] | None = None
    for place, words in lines:
        if header := _header(place, words):
            if old := blocks.get(header.name.lower()):
                message = f"This block replaces the {old.name} of line {old.place.line}."
                findings.append(Finding(place, message))
            blocks[header.name.lower()] = _fill(header, lines)
            stray = None
            continue
        first, last = words[0].lower(), words[-1].lower()
        if first in _CLAUSES or (len(words) == 1 and first in (*_CLASSES, "end")):
            if stray is None or first in _CLASSES:
                raise place.error(f"{first.upper()} is outside any block. {_HOW_TO_OPEN}")
            raise stray[0].error(
                f"{brief(' '.join(stray[1]))} opens no block, so the {first.upper()} of line "
                f"{place.line} is in none. {_HOW_TO_OPEN}"
            )
        if _opens(words) and last == "end":
            raise place.error("The header, each clause and END need a line of their own.")
        stray = place, words
        findings.append(Finding(place, "This text is outside any block, and is ignored."))
    return blocks, findings


_HOW_TO_OPEN = (
    "A block starts with [EXCLUSIVE or PARALLEL] INTERACTION and a name, alone on a line."
)


def _without_comments(file: File, findings: list[Finding]) -> _Lines:
    for place, line in lines_of(file):
        code = _CODE.match(line)
        assert code is not None
        words, comment = code[0].split(), line[code.end() :].strip()
        cut = words or _CARRIED_OVER.match(comment)
        if cut and len(comment) > 1 and not comment.startswith(MARKS):
            message = f"{comment[0]!r} starts a comment, so {brief(comment)} is ignored."
            findings.append(Finding(place, message))
        if words:
            yield place, words


def _opens(words: list[str]) -> bool:
    first, *rest = (word.lower() for word in words[:2])
    return first == "interaction" or (first in _CLASSES and rest == ["interaction"])


def _header(place: Place, words: list[str]) -> Block | None:
    if not _opens(words) or len(words) != 2 + (words[0].lower() in _CLASSES):
        return None
    if not re.fullmatch(_NAME, words[-1].lower()):
        raise place.error(f"{brief(words[-1])} is no name. Use letters, digits, '-' and '_'.")
    return Block(words[-1], words[0].lower() == "exclusive", place)


def _fill(block: Block, lines: _Lines) -> Block:
    clause, opened = "", block.place
    for place, words in lines:
        first = words[0].lower()
        if _opens(words):
            raise block.place.error(f"{block.name} has no END before line {place.line}.")
        if first == "end":
            if len(words) > 1:
                raise place.error("END needs a line of its own. Start a comment with ';'.")
            if clause == "actions" and not block.actions:
                raise opened.error("ACTIONS names no primitive. Name one, or remove the line.")
            return block
        if first in _CLAUSES:
            _check_order(block, clause, first, place)
            clause, opened, words = first, place, words[1:]
        elif clause != "actions":  # Only actions may go on over several lines.
            advice = suggest(first, (keyword.upper() for keyword in _KEYWORDS))
            if clause:
                advice += f" A {clause.upper()} cannot go on over a second line."
            raise place.error(f"{brief(words[0])} starts no clause of {block.name}. {advice}")
        parsed = [_word(word, clause, place) for word in words]
        if clause == "actions":
            block.actions += parsed
        elif not parsed:
            raise place.error(f"{clause.upper()} names no test. Name one, or remove the line.")
        else:
            (block.triggers if clause == "trigger" else block.conditions).append(parsed)
    raise block.place.error(f"{block.name} has no END.")


def _check_order(block: Block, before: str, clause: str, place: Place) -> None:
    if before == clause == "actions":
        raise place.error(f"{block.name} has a second ACTIONS. Put them all after the first.")
    if before and _CLAUSES.index(clause) < _CLAUSES.index(before):
        raise place.error(f"In {block.name}, {clause.upper()} must come before {before.upper()}.")


def _word(text: str, clause: str, place: Place) -> Word:
    if text.lower() in _KEYWORDS:
        raise place.error(f"{text.upper()} must start a line of its own.")
    if not (match := _TEST.fullmatch(text.lower())):
        raise place.error(
            f"{brief(text)} is no primitive. Write a name, with 'not:' or 'target:' joined to its "
            "front if need be. Start a comment with ';'."
        )
    before, target, after, name = match.groups()
    if clause == "actions" and (before or after or name.endswith("?")):
        raise place.error(
            f"{brief(text)} is a test, and an action can have neither 'not:' nor '?'."
        )
    return Word(name, bool(target), bool(before) != bool(after), place)
