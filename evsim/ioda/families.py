"""Which family stands for each breed, and whether it has the primitives that it needs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from inspect import getattr_static, isgeneratorfunction
from types import FunctionType

from evsim.ioda.blocks import Blocks, Word
from evsim.ioda.entries import MatrixEntry, breed_name
from evsim.ioda.names import PERCEPTION, methods_needed, names_breed, python_names, spelling
from evsim.ioda.primitives import arguments_of, attribute_of
from evsim.ioda.text import Place
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError, suggest

Families = Iterable[type[Agent]] | Mapping[str, type[Agent]]
_MOST_SHOWN = 20


class Breeds:
    def __init__(self, families: Families) -> None:
        if not isinstance(families, Iterable) or isinstance(families, str):
            raise ModelError(
                f"families must be a list of families, or map breeds to them, not {families!r}."
            )
        self._named: dict[str, type[Agent]] | None = None
        if isinstance(families, Mapping):
            self._named = {breed_name(str(breed)): cls for breed, cls in families.items()}
            families = families.values()
        self._all: list[type[Agent]] = [*families]
        for family in self._all:
            check_family(family, "Each of the families")

    def resolve(self, entries: list[MatrixEntry], blocks: Blocks) -> dict[str, type[Agent]]:
        """The family of each breed in the entries."""
        found: dict[str, type[Agent]] = {}
        for entry in entries:
            for breed in entry.breeds:
                if breed not in found:
                    found[breed] = self._family(breed, entry.place)
                    self._check_apart(breed, found, entry.place)
        faults = []
        for breed, methods in methods_needed(entries, blocks).items():
            _check_perception(found[breed])
            taken: dict[str, str] = {}
            for name, uses in methods.items():
                for word, role in uses:
                    if fault := _fault(found[breed], name, word, role, taken):
                        faults.append(f"{word.place}: {fault}")
        if faults:
            more = [f"There are {len(faults) - _MOST_SHOWN} more."] * (len(faults) > _MOST_SHOWN)
            raise ModelError("\n".join(faults[:_MOST_SHOWN] + more))
        return found

    def _family(self, breed: str, place: Place) -> type[Agent]:
        if self._named is not None:
            if breed in self._named:
                return self._named[breed]
            raise place.error(f"No family is given for {breed!r}. {suggest(breed, self._named)}")
        matches = {family for family in self._all if names_breed(family, breed)}
        if len(matches) == 1:
            return matches.pop()
        names = ", ".join(family.__name__ for family in self._all) or "none"
        raise place.error(
            f"{'More than one' if matches else 'No'} family is named after the breed {breed!r}. "
            f"The families are: {names}. To say which it is, give families={{{breed!r}: ...}}."
        )

    def _check_apart(self, breed: str, found: dict[str, type[Agent]], place: Place) -> None:
        """A breed's rows are its own, but a family's are also its subclasses'."""
        family = found[breed]
        for other, cls in found.items():
            if cls is family and other != breed:
                raise place.error(
                    f"{breed} and {other} need a family each, not one {cls.__name__}."
                )
        for cls in self._all:
            if cls is not family and issubclass(cls, family):
                raise place.error(
                    f"{cls.__name__} is a subclass of {family.__name__}, so it would share the "
                    f"rows of {breed}, and a breed inherits none. Give the two a common base "
                    f"class. If it is a kind of {breed}, leave it out of the families."
                )


def _fault(family: type, name: str, word: Word, role: str, taken: dict[str, str]) -> str | None:
    """What stops the word from being bound. `taken` has the primitive behind each attribute."""
    attribute, owner = attribute_of(family, word.name), family.__name__
    if attribute is None:
        own = [n for n in (*dir(family), *checks.annotated(family)) if n not in dir(Agent)]
        close = "".join(f" It has {n!r}." for n in get_close_matches(name, own, 1, 0.8))
        kind = "method" if role in ("action", "filter") else "method or field"
        return f"{owner} needs a {kind} {name!r}, for the {role} {word.name}.{close}"
    if spelling(rival := taken.setdefault(attribute, word.name)) != spelling(word.name):
        free = {python_names(each)[0] for each in (rival, word.name)} - {attribute}
        if free:
            return (
                f"{owner}.{attribute} cannot be both {rival} and {word.name}. "
                f"Name the test {min(free)!r}."
            )
    found = getattr_static(family, attribute, None)
    if role in ("action", "filter") and not callable(getattr(family, attribute, None)):
        return f"{owner}.{attribute} must be a method, as it is the {role} {word.name}."
    if role != "filter" and isgeneratorfunction(found):
        return f"{owner}.{attribute} must be a plain method; its body would never run."
    try:
        _check_signature(family, found)
    except ModelError as error:
        return str(error)
    return None


def _check_signature(family: type, found: object) -> None:
    if isinstance(found, FunctionType | staticmethod | classmethod):
        arguments_of(found.__get__(object(), family))


def _check_perception(family: type) -> None:
    """A misspelt one would never be called, and the model would run without a word."""
    if hasattr(family, PERCEPTION):
        _check_signature(family, getattr_static(family, PERCEPTION))
    elif close := get_close_matches(PERCEPTION, {*dir(family)} - {f"{PERCEPTION}_"}, 1, 0.9):
        raise ModelError(f"Nothing reads {family.__name__}.{close[0]}. Write {PERCEPTION!r}.")
