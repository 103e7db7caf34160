"""The functions of the core that Python and compiled models call."""

from collections.abc import Callable
from typing import Any

from evsim.compiled.core import (
    activation,
    collector,
    kernel,
    ledger,
    memory,
    queue,
    streams,
    tallies,
    waiting,
    world,
)

EXPORTS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(kernel.advance, kernel.next_due, collector.pin, collector.collect, world.distance),
        *(world.spawn, world.tile, world.remove, world.interrupt, world.release, world.wake),
        *(world.move, world.forward, world.bearing, world.count, world.gather, world.read_field),
        *(world.draw, world.set_timer, world.current, world.ask_if_asleep),
        *(world.admit, world.observe, streams.count_at, tallies.add_time_in_use),
        # For checkpoints.
        *(activation.compact, queue.post, ledger.new_record, waiting.add_candidate),
        ledger.add_involvement,
        *(memory.take, memory.push, memory.reserve, memory.append, memory.own_links),
    )
}
