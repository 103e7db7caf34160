"""Knowing that a networkx graph has not changed, without reading it again."""

from typing import Any, Final

_KEY: Final = "evsim"


def cache_of(graph: Any) -> dict[str, Any] | None:
    """networkx empties it at each change. None for a view of a graph, whose own is not emptied."""
    own = getattr(graph, "__dict__", {})
    cache = own.get("__networkx_cache__")
    return cache if isinstance(cache, dict) and "_graph" not in own else None


def mark_of(cache: dict[str, Any]) -> object:
    """The very same object, until the graph next changes."""
    mark = cache.get(_KEY)
    if not isinstance(mark, list):
        mark = cache[_KEY] = []
    return mark
