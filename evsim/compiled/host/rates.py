"""Rows with a rate, in compiled memory. The core's `rates` runs them."""

from collections.abc import Mapping
from ctypes import addressof
from functools import partial
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.memory import view
from evsim.compiled.host.regions import LinksCopy
from evsim.compiled.host.runtime import Runtime
from evsim.engine.kernel.rates import RateClock, bound_of, new_clock
from evsim.engine.kernel.state import Rule
from evsim.engine.randomness.streams import Stream, Streams
from evsim.engine.time.ticks import HORIZON
from evsim.model.errors import ModelError
from evsim.model.reach import Links, Reach, Shape
from evsim.space import grid


class Rates:
    def __init__(self, runtime: Runtime, streams: Streams) -> None:
        self._runtime = runtime
        self._streams = streams
        self._rated: dict[Rule, tuple[Any, Stream]] = {}  # Each with its `layout.Rate`.

    def follow(self, saved: Mapping[int, RateClock]) -> None:
        """Once the core and the matrix are there. A checkpoint brings clocks, by rule's index."""
        matrix = self._runtime.matrix
        matrix.on_new_rule = self._add
        for rule in matrix.rules:
            self._add(rule, saved.get(rule.index))

    def clocks(self) -> dict[Rule, RateClock]:
        """As the Python kernel has them."""
        found = {}
        for rule, (raw, stream) in self._rated.items():
            clock = found[rule] = RateClock(stream)
            stream.drawn, clock.left = raw.drawn, None if raw.left < 0 else raw.left
            clock.since, clock.total, clock.due = raw.since, raw.total, min(raw.due, HORIZON + 1)
        return found

    def _add(self, rule: Rule, clock: RateClock | None = None) -> None:
        runtime, row = self._runtime, rule.row
        if row.rate is None:
            return
        if clock is None:
            clock = new_clock(rule, [*self._rated], self._streams)
        assert clock.stream is not None
        raw = runtime.memory.new(
            layout.Rate,
            rule=addressof(runtime.rules[rule.index]),
            bound=bound_of(rule),
            key=clock.stream.key,
            drawn=clock.stream.drawn,
            left=-1.0 if clock.left is None else clock.left,
            since=clock.since,
            total=clock.total,
            due=layout.NEVER if clock.due > HORIZON else clock.due,
        )
        own, space = view(layout.Index, raw.own), runtime.matrix.model.space
        within: Any = row.within
        if isinstance(within, Links):
            links = runtime.regions.copy_of(within)
            own.kind, own.graph = layout.BY_LINKS, addressof(links.raw)
            links.checks.append(partial(self._check_links, rule, links))
        elif within is not None and space is not None:
            radius = within.radius if isinstance(within, Shape) else within
            reach = None if isinstance(within, Reach) else float(radius) or 1.0
            own.kind, raw.cells = layout.BY_CELL, 1 if reach is None else 9
            own.columns, own.scale_x = grid.layout(space.width, reach)
            own.rows, own.scale_y = grid.layout(space.height, reach)
        self._rated[rule] = raw, clock.stream
        runtime.core.add_rate(addressof(raw))

    def _check_links(self, rule: Rule, links: LinksCopy) -> list[int]:
        """After a change. Gives the sources whose links have slots, which must be as before."""
        runtime, own = self._runtime, self._rated[rule][0].own
        sources = runtime.gather(runtime.matrix.family(rule.row.source))
        counted = [each.id for each in sources if runtime.core.is_counted(own, each.id)]
        if any(map(links.has_changed_for, counted)):
            raise ModelError(
                f"The graph of the row {rule.row} changed during the run, so its rate would miss "
                "some links. For links that change, write Links(lambda world: ...) with a function "
                "that returns the graph, and run without compiling."
            )
        return counted
