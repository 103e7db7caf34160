"""A modeller's private names never meet evsim's, which start with `_evsim`."""

import inspect
import re

import pytest

import evsim
from evsim import Agent, Interaction, Model, Row, Simulation, bodies, explain, library, minds
from evsim.bodies import Body, Environment
from evsim.scenarios import festival, traffic

PUBLIC = {
    value
    for module in (evsim, library, minds, bodies)
    for value in (getattr(module, name) for name in module.__all__)
    if isinstance(value, type)
}


def taken(names, cls):
    """The private names that a subclass could clash with."""
    mangled = tuple(f"_{base.__name__.lstrip('_')}__" for base in cls.__mro__)
    private = {name for name in names if name.startswith("_") and not name.endswith("_")}
    return {name for name in private if not name.startswith(("_evsim", "_abc_", *mangled))}


def names_of(cls):
    for base in cls.__mro__:
        if base.__module__.startswith("evsim."):
            yield from vars(base)
            yield from inspect.get_annotations(base)
            yield from re.findall(r"self\.(_[a-z]\w*)", inspect.getsource(base))


def test_no_class_that_a_model_extends_has_a_private_name():
    found = {cls.__name__: taken(names_of(cls), cls) for cls in PUBLIC}
    assert {name: names for name, names in found.items() if names} == {}
