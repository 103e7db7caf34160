"""A pathway's route in prose."""

from collections.abc import Iterator, Mapping
from typing import Any

from evsim.service.pathways.parts import Do, If, Leave, OneOf, Release, Step
from evsim.service.pathways.places import Place, in_order
from evsim.view.odd.words import listed, name, number, summary, text

_EARLY_ENDS = ("its patience runs out", "it is interrupted for good", "the step fails")


def describe_route(places: Mapping[str, Place], steps: Mapping[Step, str]) -> str:
    """A numbered list. Each item leads to the next, unless it says otherwise."""
    numbers = {key: at for at, key in enumerate(in_order(places), 1)}
    first: dict[Step, int] = {}
    lines = []
    for key, at in numbers.items():
        part, ways = places[key].part, [numbers[way] for way in places[key].ways]
        if not isinstance(part, Step):
            told = [_other_part(part, ways)]
        elif first.setdefault(part, at) == at:
            told = [
                steps.get(part, f"**{text(part.name)}**, which has no row."),
                *_early_ends(ways, at),
            ]
        else:
            told = [f"**{text(part.name)}**, as in {first[part]}.", *_early_ends(ways, at)]
        if isinstance(part, Step | Do | Release) and ways[0] != at + 1:
            told.append(
                f"{'Once it is done' if isinstance(part, Step) else 'Then'}, go to {ways[0]}."
            )
        lines.append(f"{at}. {' '.join(told)}")
    return "\n".join(lines)


def kept(families: Any) -> str:
    return listed(f"the {name(family)}" for family in dict.fromkeys(families))


def _early_ends(ways: list[int], own: int) -> Iterator[str]:
    for end, way in zip(_EARLY_ENDS, ways[1:], strict=True):
        if way != own:
            yield f"If {end}, go to {way}."


def _other_part(part: Any, ways: list[int]) -> str:
    if isinstance(part, Leave):
        return "It leaves the world." if part.become is None else f"It becomes {name(part.become)}."
    if isinstance(part, Release):
        return f"It releases {kept(part.families)}."
    if isinstance(part, Do):
        return f"The model calls {name(part.action)}, which takes no time.{summary(part.action)}"
    if isinstance(part, OneOf):
        branches = (
            f"{w} with a chance of {number(c)}" for c, w in zip(part.chances, ways, strict=True)
        )
        return f"Go to {listed(branches, 'or')}."
    assert isinstance(part, If)
    if callable(part.test):
        asked = f"If {name(part.test)} holds, or by the chance that it gives"
        return f"{asked}, go to {ways[0]}, and otherwise to {ways[1]}.{summary(part.test)}"
    return f"Go to {ways[0]} with a chance of {number(part.test)}, and otherwise to {ways[1]}."
