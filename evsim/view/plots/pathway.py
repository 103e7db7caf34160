"""A pathway as a flow diagram."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib.figure import Figure

from evsim.model.distribution import adopted, describe_length
from evsim.model.policy import describe_count
from evsim.service.pathways.parts import Do, If, Leave, OneOf, Release, Step
from evsim.service.pathways.places import Place, in_order
from evsim.view.plots.flow import (
    DECIDES,
    EXIT,
    TIMED,
    TIMELESS,
    Node,
    family_names,
    flow_figure,
    function_name,
)

_EARLY_ENDS = ("out of patience", "interrupted", "failed")


def pathway_figure(places: Mapping[str, Place], title: str = "") -> Figure:
    """A step is a box under its queue. Diamonds branch, and dashed boxes act in no time."""
    numbers = {key: number for number, key in enumerate(in_order(places))}
    arrows = [
        (numbers[key], numbers[way], label)
        for key in numbers
        for way, label in _arrows(key, places[key])
    ]
    return flow_figure([_node(places[key].part) for key in numbers], arrows, title, ordered=True)


def _arrows(key: str, place: Place) -> Iterator[tuple[str, str]]:
    part, labels = place.part, [""] * len(place.ways)
    if isinstance(part, Step):
        yield place.ways[0], ""
        for way, label, route in zip(place.ways[1:], _EARLY_ENDS, part.routes, strict=True):
            if way != key or route is not None:
                yield way, label
        return
    if isinstance(part, If):
        labels = ["yes", "no"] if callable(part.test) else _shares(part.test, 1 - part.test)
    elif isinstance(part, OneOf):
        labels = _shares(*part.chances)
    yield from zip(place.ways, labels, strict=True)


def _shares(*chances: float) -> list[str]:
    return [f"{100 * chance:.4g}%" for chance in chances]


def _node(part: Any) -> Node:
    if isinstance(part, Step):
        return Node(TIMED, part.name, _details(part), "" if part.target is None else _queue(part))
    if isinstance(part, Leave):
        return Node(EXIT, "Leave" if part.become is None else f"Become {part.become.__name__}")
    if isinstance(part, Release):
        return Node(TIMELESS, f"Release {family_names(part.families)}")
    if isinstance(part, Do):
        return Node(TIMELESS, part.name or function_name(part.action) or "Do …")
    asks = isinstance(part, If) and callable(part.test)
    return Node(DECIDES, part.name or ((function_name(part.test) or "if …") if asks else "chance"))


def _details(step: Step) -> str:
    length = describe_length(step.interaction.duration)
    lines = ["duration varies" if length == "varies" else textwrap.fill(f"takes {length}", 44)]
    for verb, families in (("releases", step.releases), ("keeps", step.keeps)):
        lines += [f"{verb} {family_names(families)}"] if families else []
    return "\n".join(lines)


def _queue(step: Step) -> str:
    options = step.options
    count = "" if options.get("count", 1) == 1 else f"{describe_count(options['count'])} "
    lines = [f"queue for {count}{family_names(step.target)}"]
    for name in ("urgency", "patience", "linger"):
        if options.get(name) is not None:
            lines.append(f"{name} {describe_length(adopted(options[name], name))}")
    return "\n".join(lines + ["pre-empts"] * bool(options.get("preempts")))
