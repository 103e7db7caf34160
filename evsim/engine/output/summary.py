"""A run's statistics, from the ledger's totals and tallies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from evsim.engine.kernel.tallies import QueueLength, Tallies
from evsim.engine.kernel.tally import Tally
from evsim.engine.kernel.totals import DONE, EXPIRED
from evsim.engine.output.statistics import Figures, Statistics
from evsim.engine.time.ticks import TICKS_AS_FLOAT, to_time
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, brief
from evsim.space.grid import BY_ID

MOST_NAMES, LONGEST_NAME = 1000, 200
LARGEST_VALUE = 1e100  # Squares must stay finite.
Totals = Counter[tuple[str, str]]  # By what is counted, and the name of an interaction or a family.


def await_warmup(kernel: Any) -> None:
    """Have the tallies start afresh when the warm-up ends, if that is still to come."""
    tick = kernel.settings.warmup

    def end_warmup() -> None:
        tallies = kernel.ledger.take_tallies()
        tallies.restart(tick, dict(_totals(kernel, tick)))
        kernel.ledger.put_tallies(tallies)

    kernel.clock.alarm = (tick, end_warmup) if tick > kernel.clock.tick else None


def observe(kernel: Any, name: Any, value: Any) -> None:
    # How often a condition or a measure is asked is no part of the model.
    kernel.clock.check_writable("call world.observe")
    observed = kernel.ledger.tallies.observed
    if type(name) is not str or name not in observed:
        name = _checked_name(kernel, name)
    if not (type(value) is float and abs(value) <= LARGEST_VALUE):
        what = f"The value observed as {name!r}"
        value = float(value) if isinstance(value, bool | np.bool_) else checks.number(value, what)
        if abs(value) > LARGEST_VALUE:
            raise ModelError(f"{what} is {value:g}. The limit is {LARGEST_VALUE:g}, either way.")
    if name not in observed:
        observed[name] = Tally()
    observed[name].add(value)


def summarise(kernel: Any) -> Statistics | str:
    """The statistics so far, or why there are none."""
    tallies: Tallies = kernel.ledger.take_tallies()
    if tallies.observed and (clashes := sorted(tallies.observed.keys() & _taken(kernel))):
        return _clash(clashes[0])
    first, now = kernel.settings.warmup, kernel.clock.tick
    totals, span = _totals(kernel, now), max(now - first, 0)
    window = Totals(totals if now >= first else ())
    window.subtract(tallies.before if now >= first else {})
    parts: dict[str, Any] = {}  # Each is a value, or a function that gives several.

    def add(name: str, tally: Tally | None, unit: float, at_least: int = 0) -> None:
        tally = tally.snapshot() if tally is not None and now >= first else Tally()
        parts[name] = partial(tally.figures, unit, at_least)

    for name in _interactions(kernel):
        add(f"{name}.wait", tallies.waits.get(name), TICKS_AS_FLOAT, window["started", name])
        add(f"{name}.stay", tallies.stays.get(name), TICKS_AS_FLOAT)
        longest = tallies.queues.get(name, QueueLength()).longest_until(now)
        parts[f"{name}.queue.mean"] = window["queued", name] / span if span else None
        parts[f"{name}.queue.max"] = longest if span else None
        parts[f"{name}.done"] = window["done", name]
        parts[f"{name}.expired"] = window["expired", name]
        parts[f"{name}.waiting"] = totals["waiting", name]
    for name in _families(kernel):
        add(f"{name}.lifetime", tallies.lifetimes.get(name), TICKS_AS_FLOAT)
        on_duty = window["lived", name] - window["off", name]
        parts[f"{name}.count.mean"] = window["lived", name] / span if span else None
        parts[f"{name}.utilisation"] = window["used", name] / on_duty if on_duty else None
    for name in sorted(tallies.observed):
        add(name, tallies.observed[name], 1.0)
    notes = [*_still_waiting(kernel, totals)]
    notes += [
        f"The lifetime and count of {family} leave out {name}, as its effect comes at the start "
        "and removes the agent. With effects at the end, they cover it."
        for family, name in (sorted(tallies.left_early) if now >= first else ())
    ]
    return Statistics(Figures(parts), to_time(first), to_time(now), notes)


def _still_waiting(kernel: Any, totals: Totals) -> Iterator[str]:
    """In an overloaded system, the longest waits are those that no figure has yet."""
    oldest: dict[str, Any] = {}
    for rule in kernel.matrix.rules:
        if rule.hooks.listed and totals["waiting", rule.name]:
            for wait in islice(kernel.ledger.waiters(rule), 1):
                oldest[rule.name] = min(wait, oldest.get(rule.name, wait), key=BY_ID)
    for name, wait in oldest.items():
        who = f"{wait.source.family.names[0]} {wait.source.id}"
        families = map(kernel.matrix.family, wait.rule.families)
        empty = [family.names[0] for family in families if not kernel.population.count(family)]
        yield (
            f"Still waiting for {name}: {totals['waiting', name]:,}. The longest is {who}, for "
            f"{to_time(kernel.clock.tick - wait.decided):.6g}. A wait counts only once it has "
            "led to a start." + "".join(f" There is no {each}." for each in empty)
        )


def _totals(kernel: Any, tick: int) -> Totals:
    """From time 0 to that tick, before which nothing more will happen."""
    found = Totals()
    for rule in kernel.matrix.rules:
        if rule.hooks.listed:
            name, totals = rule.name, kernel.ledger.row_totals(rule)
            found["started", name] += totals.started - totals.resumed
            found["done", name] += totals.ended[DONE]
            found["expired", name] += totals.ended[EXPIRED]
            found["waiting", name] += totals.waiting
            found["queued", name] += totals.waiting_area + totals.waiting * tick
    for family in kernel.matrix.families:
        name, totals = family.names[0], kernel.ledger.family_totals(family)
        if not any(base.names[0] == name for base in family.lineage[1:]):
            found["lived", name] += totals.living_area + kernel.population.count(family) * tick
            found["used", name] += totals.busy_of_removed
            found["off", name] += totals.off_of_removed
    for family, used, off in kernel.ledger.time_in_use(kernel.matrix.family(Agent), tick):
        for name in family.names:
            found["used", name] += used
            found["off", name] += off
    return found


def _interactions(kernel: Any) -> Iterable[str]:
    return dict.fromkeys(rule.name for rule in kernel.matrix.rules if rule.hooks.listed)


def _families(kernel: Any) -> list[str]:
    """Those that the model declares or that have had a member, and not those only asked about."""
    matrix, tallies = kernel.matrix, kernel.ledger.take_tallies()
    rows = [rule.row for rule in matrix.rules if rule.hooks.listed]
    declared = {cls for row in rows for cls in (row.source, *row.families)}
    declared |= {update.source for update in matrix.model.updates}
    declared |= {process.family for process in matrix.model.processes}
    names = {base.__name__ for cls in declared for base in cls.__mro__ if issubclass(base, Agent)}
    names |= {family.names[0] for family in matrix.families if kernel.population.count(family)}
    names |= tallies.lifetimes.keys()
    return sorted(names if Agent in declared else names - {Agent.__name__})


def _taken(kernel: Any) -> set[str]:
    taken = {f"{name}.{of}" for name in _interactions(kernel) for of in ("wait", "stay", "queue")}
    return taken | {f"{name}.{of}" for name in _families(kernel) for of in ("lifetime", "count")}


def _clash(name: str) -> str:
    return (
        f"world.observe cannot use the name {name!r}, as evsim keeps a statistic of its own under "
        "it. Choose another."
    )


def _checked_name(kernel: Any, name: Any) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME):
        raise ModelError(
            f"world.observe takes a name of 1 to {LONGEST_NAME} characters and then a number, "
            f"but the name is {brief(name)}."
        )
    text, observed = str.__str__(name), kernel.ledger.tallies.observed
    if text not in observed:
        if text in _taken(kernel):
            raise ModelError(_clash(text))
        if len(observed) >= MOST_NAMES:
            raise ModelError(
                f"A run can observe {MOST_NAMES:,} names, and {text!r} is one more. Use one name "
                "for all the values of a kind, and not one for each agent or time."
            )
    return text
