"""The functions of the core that Python and compiled models call."""

from collections.abc import Callable
from typing import Any

from evsim.compiled.core import (
    activation,
    becoming,
    calls,
    collector,
    indexes,
    ledger,
    loop,
    memory,
    particulars,
    queue,
    rates,
    streams,
    tallies,
    timers,
    updates,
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
        tallies.fill_buckets,
        *(world.off_duty, world.on_duty, world.is_on_duty, world.would_fit, streams.new_key),
        *(timers.new_timer, timers.place_timer, timers.free_timer),
        *(becoming.give, becoming.become, world.gather_in, world.gather_linked, calls.add_part),
        *(indexes.member_with, indexes.is_counted, indexes.links_from, rates.add_rate),
        *(updates.list_visited, updates.run_updates, particulars.particulars_of),
        # For checkpoints.
        *(activation.compact, queue.post, ledger.new_record, waiting.add_candidate),
        *(ledger.add_involvement, ledger.add_reservation, waiting.enlist),
        *(memory.take, memory.push, memory.reserve, memory.append, memory.own_links),
    )
}
