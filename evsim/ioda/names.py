"""From the names in the files to names in Python."""

import re
from collections.abc import Iterable
from keyword import iskeyword

from evsim.ioda.blocks import Blocks, Word
from evsim.ioda.entries import MatrixEntry
from evsim.model.agent import Agent

PERCEPTION = "filter_neighbors"
_TAKEN = {*dir(Agent), PERCEPTION}


def spelling(primitive: str) -> str:
    """Primitives with the same spelling cannot be told apart in Python."""
    return primitive.replace("-", "_")


def python_names(primitive: str) -> list[str]:
    """The attributes that can stand for a primitive. A family's first is the one."""
    stem = spelling(primitive).removesuffix("?")
    plain = stem if stem[0].isalpha() else f"p_{stem}"
    if iskeyword(plain) or plain in _TAKEN:
        plain += "_"
    return [f"is_{stem}", plain] if primitive.endswith("?") else [plain]


def names_breed(family: type, breed: str) -> bool:
    """Whether the breed is the family's name, or that name's regular plural."""
    name, wanted = (re.sub("[-_]", "", text.lower()) for text in (family.__name__, breed))
    irregular = re.sub("y$", "ies", re.sub("fe?$", "ves", name))
    return wanted in (name, f"{name}s", f"{name}es", irregular)


Methods = dict[str, list[tuple[Word, str]]]  # By Python name: each word, with its role.


def methods_needed(entries: Iterable[MatrixEntry], blocks: Blocks) -> dict[str, Methods]:
    """By breed, what its family must have. `open?` is `open`, or `is_open` if that is taken."""
    uses: dict[str, dict[tuple[str, str], Word]] = {}
    for entry in entries:
        for breed in entry.breeds:
            uses.setdefault(breed, {})
        if not entry.removal:
            for breed, word, role in entry.uses(blocks[entry.interaction]):
                uses[breed].setdefault((word.name, role), word)
    needed: dict[str, Methods] = {}
    for breed, words in uses.items():
        methods = needed[breed] = {}
        names = {spelling(name) for name, _ in words}
        for (name, role), word in words.items():
            choices, stem = python_names(name), spelling(name).removesuffix("?")
            # `is-open?` must leave `is_open` to `open?`, which would take it in any case.
            taken = stem in names or (stem.startswith("is_") and f"{stem[3:]}?" in names)
            methods.setdefault(choices[0 if taken else -1], []).append((word, role))
    return needed
