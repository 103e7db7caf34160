"""Fitting agents to a tuple of families, where one agent may belong to several of them."""

from collections.abc import Iterable, Sequence
from typing import Any


def match(families: Sequence[Any], agents: Iterable[Any]) -> list[Any] | None:
    """An agent or None for each family, so that every agent has a place. None if there is no way.

    This is Kuhn's (1955) search for augmenting paths.
    """
    places: list[Any] = [None] * len(families)
    for agent in agents:
        if not _place(agent, families, places, set()):
            return None
    return places


def _place(agent: Any, families: Sequence[Any], places: list[Any], tried: set[int]) -> bool:
    fitting = [i for i, family in enumerate(families) if family in agent.family.classes]
    for i in fitting:
        if places[i] is None:
            places[i] = agent
            return True
    for i in fitting:
        if i not in tried:
            tried.add(i)
            if _place(places[i], families, places, tried):
                places[i] = agent
                return True
    return False
