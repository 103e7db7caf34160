"""The functions of the core that Python and compiled models call."""

from collections.abc import Callable
from typing import Any

from evsim.compiled.core import (
    activation,
    collector,
    ledger,
    loop,
    memory,
    queue,
    streams,
    tallies,
    timers,
    waiting,
    world,
)

EXPORTS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(loop.advance, loop.next_due, collector.pin, collector.collect, world.distance),
        *(world.spawn, world.tile, world.remove, world.interrupt, world.release, world.wake),
        *(world.move, world.forward, world.bearing, world.count, world.gather, world.read_field),
        *(world.draw, world.set_timer, world.current, world.ask_if_asleep),
        *(world.admit, world.observe, streams.count_at, tallies.add_time_in_use),
        *(world.off_duty, world.on_duty, world.is_on_duty, world.would_fit, streams.new_key),
        *(timers.new_timer, timers.place_timer, timers.free_timer),
        # For checkpoints.
        *(activation.compact, queue.post, ledger.new_record, waiting.add_candidate),
        *(ledger.add_involvement, ledger.add_reservation, waiting.enlist),
        *(memory.take, memory.push, memory.reserve, memory.append, memory.own_links),
    )
}
