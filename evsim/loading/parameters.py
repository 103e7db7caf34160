"""A scenario's parameters, and their values from text such as `--set side=50`."""

import ast
import inspect
import math
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from itertools import cycle
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

import numpy as np

from evsim.files.formats import as_text
from evsim.files.limits import check_brackets, too_deep
from evsim.model.errors import ModelError, brief, suggest

REQUIRED = inspect.Parameter.empty
LONGEST = 1_000_000  # Characters.
QUOTED = r"""\s*(?:"([^"]*)"|'([^']*)')\s*"""
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_KINDS = {int: "whole number", float: "number", str: "text", bool: "true | false", NoneType: "none"}


@dataclass(frozen=True)
class Parameter:
    name: str
    kinds: tuple[Any, ...]  # The members of its annotation, if that is a union.
    default: Any

    def describe(self) -> str:
        """What it accepts."""
        return " | ".join(
            " | ".join(_choices(kind)) or _KINDS.get(kind, "values, as in 1,2")
            for kind in self.kinds
        )

    def choices(self) -> list[str]:
        """Every value that it accepts, if those are few."""
        few = {bool: ["true", "false"], NoneType: ["none"]}
        groups = [[*_choices(kind)] or few.get(kind) for kind in self.kinds]
        return [text for group in groups for text in group or ()] if all(groups) else []

    def check_length(self, text: str) -> None:
        if len(text) > LONGEST:
            raise ModelError(
                f"The text for the parameter {self.name} has more than {LONGEST:,} characters, "
                "which is the limit. Put the data in a file, and pass its path."
            )

    def parse(self, text: str) -> Any:
        self.check_length(text)
        what = f"The value of the parameter {self.name}"
        if str not in self.kinds:
            check_brackets(text, what)
        # "none" goes first and text last, as text and paths would accept anything.
        for kind in sorted(self.kinds, key=lambda kind: (kind is not NoneType, kind is str)):
            try:
                return _parse(kind, text)
            except (KeyError, TypeError, ValueError, SyntaxError, ArithmeticError):
                continue
            except (RecursionError, MemoryError):  # Python's parser, on a long run of operators.
                raise too_deep(what) from None
        choices = [choice for kind in self.kinds for choice in _choices(kind)]
        advice = suggest(text, choices) if choices else f"It takes: {self.describe()}."
        raise ModelError(f"The parameter {self.name} cannot be {brief(text)}. {advice}")


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """The parameters of a scenario's `model`. One with no annotation follows its default."""
    found = {}
    for name, given in inspect.signature(function).parameters.items():
        if given.kind in (given.VAR_KEYWORD, given.VAR_POSITIONAL):
            continue
        kind = given.annotation
        if isinstance(kind, str):
            try:
                kind = eval(kind, inspect.unwrap(function).__globals__)
            except NameError:  # Imported only for type checkers.
                kind = REQUIRED
        if kind is REQUIRED:
            kind = (
                Any if given.default is None or given.default is REQUIRED else type(given.default)
            )
            kind = int | float if kind is int else kind
        if typing.get_origin(kind) is Annotated:
            kind = typing.get_args(kind)[0]
        union = typing.get_origin(kind) in (UnionType, typing.Union)
        kinds = typing.get_args(kind) if union else (kind,)
        if given.default is None and not {Any, NoneType} & set(kinds):
            kinds += (NoneType,)
        found[name] = Parameter(name, kinds, given.default)
    return found


def parse_settings(parameters: Mapping[str, Parameter], settings: Iterable[str]) -> dict[str, Any]:
    """Every parameter's value: its default, unless one of the `name=value` settings gives it."""
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return change_settings(parameters, defaults, settings)


def change_settings(
    parameters: Mapping[str, Parameter], before: Mapping[str, Any], settings: Iterable[str]
) -> dict[str, Any]:
    values = dict(before)
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if name not in parameters:
            raise ModelError(
                f"The scenario has no parameter {brief(name)}. {suggest(name, parameters)}"
            )
        if not equals:
            raise ModelError(f"--set {name} needs a value: write --set {name}=VALUE.")
        values[name] = parameters[name].parse(text)
    for name, value in values.items():
        if value is REQUIRED:
            raise ModelError(f"The parameter {name} has no default: add --set {name}=VALUE.")
    return values


def split_items(text: str) -> Iterator[str]:
    """The parts between the commas that are outside brackets and quotes."""
    depth = start = 0
    for token in re.finditer(rf"(?:^|(?<=,)){QUOTED}(?=,|$)|[][(){{}},]", text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "," and depth <= 0:
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()


def _choices(kind: Any) -> dict[str, Any]:
    if typing.get_origin(kind) is Literal:
        return {as_text(value): value for value in typing.get_args(kind)}
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {as_text(member): member for member in kind}
    return {}


def _words(text: str) -> list[str]:
    """The items of a list, which may have brackets round it and lists inside it."""
    words = list(split_items(text))
    if len(words) == 1 and words[0].startswith(("(", "[")):
        if words[0].endswith((")", "]")):
            words = list(split_items(words[0][1:-1]))
        elif "," in text:  # The bracket is never closed.
            raise ValueError(text)
    return [word[1:-1] if re.fullmatch(QUOTED, word) else word for word in words if word]


def _parse(kind: Any, text: str) -> Any:
    if choices := _choices(kind):
        folded = {name.lower(): value for name, value in choices.items()}
        folded |= {str(v.value).lower(): v for v in choices.values() if isinstance(v, Enum)}
        return choices[text] if text in choices else folded[text.lower()]
    if kind is NoneType:
        return {"none": None, "null": None}[text.lower()]
    if kind is bool:
        return _TRUTH[text.lower()]
    if kind is int:
        with suppress(ValueError):
            return int(text)
        if not float(text).is_integer():  # 1e3 is a whole number too.
            raise ValueError(text)
        return int(float(text))
    if kind is float:
        if math.isnan(float(text)):
            raise ValueError(text)
        return float(text)
    if kind is Any:
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(text)
        return text
    container = typing.get_origin(kind) or kind
    if container is dict:
        return dict(ast.literal_eval(text))
    if container in (list, tuple, set, Sequence, np.ndarray):
        kinds = [item for item in typing.get_args(kind) if item is not ...] or [Any]
        words = _words(text)
        if container is tuple and 1 < len(kinds) != len(words):
            raise ValueError(text)
        items = [_parse(item, word) for item, word in zip(cycle(kinds), words)]
        if container is np.ndarray:
            return np.array(items)
        return items if container is Sequence else container(items)
    return kind(text)
