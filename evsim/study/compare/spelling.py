"""Finds a misspelt statistic at time 0, before any run is made."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from evsim.model.agent import Agent
from evsim.model.model import Model
from evsim.pickling.pickler import dumps
from evsim.study.compare.replication import Design

_ADDS_NAMES = re.compile(rb"observe|add_row")
_ALIKE = 0.8


def misspelt(design: Design, task: tuple[Any, int]) -> dict[str, str]:
    """The statistics that a run of this rung can never have, each with the likely name.

    Where the model may add names as it goes, only its runs can tell.
    """
    rung, seed = task
    model = rung.model(design)
    known = [*rung.simulate(model, seed, design.step).result().statistics]
    to_come = {*_families(Agent)} - {name.partition(".")[0] for name in known}
    found = {
        name: close[0]
        for name in design.statistics
        if name not in known and name.partition(".")[0] not in to_come
        if (close := get_close_matches(name, known, n=1, cutoff=_ALIKE))
    }
    return {} if not found or any(map(_ADDS_NAMES.search, _code_of(model))) else found


def _families(base: type[Agent]) -> Iterator[str]:
    for family in base.__subclasses__():
        yield family.__name__
        yield from _families(family)


def _code_of(model: Model) -> Iterator[bytes]:
    yield dumps(model)
    # A pickle only names the code of an installed package.
    for part in (model.setup, *(type(row.interaction) for row in model.matrix)):
        with suppress(OSError, TypeError):
            yield inspect.getsource(inspect.getmodule(part) or part).encode()
