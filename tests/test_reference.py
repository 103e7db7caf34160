"""The reference is written by hand, so these hold it to the code."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import evsim
from evsim import bodies, library, minds, service

DOCS = Path(__file__).parents[1] / "docs"
MODULES = [evsim, library, service, minds, bodies]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}


def spans_of(page):
    return re.findall(r"`([^`\n]+)`", (DOCS / page).read_text(encoding="utf-8"))


def names_in(page):
    return set(re.findall(r"\w+", " ".join(spans_of(page))))


def is_stale(span):
    """Whether it reads as a public name's signature, with a parameter or default that is wrong."""
    name = span.partition("(")[0]
    try:
        shown = ast.parse(f"def {span.replace(', ...)', ')')}: pass").body[0].args
    except SyntaxError:
        return False
    if name not in PUBLIC:
        return False
    real = inspect.signature(PUBLIC[name]).parameters
    names = [argument.arg.lower() for argument in shown.args + shown.kwonlyargs]
    if names != [*real][: len(names)]:
        return True
    defaults = zip(reversed(names), reversed(shown.defaults + shown.kw_defaults), strict=False)
    return any(real[name].default != ast.literal_eval(value) for name, value in defaults)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_it_has_every_public_name(module):
    assert set(module.__all__) - names_in("reference.md") == set()


def test_the_reference_for_minds_has_all_of_theirs():
    assert set(minds.__all__) - names_in("minds-reference.md") == set()


def test_it_has_all_that_a_world_and_a_run_offer():
    simulation = evsim.Simulation(evsim.Model([]))
    parts = simulation, simulation.world, simulation.world.ledger, simulation.run(1), evsim.Record
    offered = {name for part in parts for name in dir(part) if not name.startswith("_")}
    assert offered - names_in("reference.md") == set()


def test_its_signatures_are_the_real_ones():
    # An interaction of the library is shown by a call, as in Wander(interruptible=True).
    spans = [span for span in spans_of("reference.md") if span.split("(")[0] not in library.__all__]
    assert [span for span in spans if is_stale(span)] == []
    assert is_stale("Update(source, action, every=2)")
    assert is_stale("Update(source, every=1)")
