"""The stream that is running, and the counts of an agent's calls."""

from math import log
from typing import cast

from evsim.compiled.core.memory import give_back, push, take
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.primitives import peek, poke
from evsim.compiled.layout import COUNT_BITS, COUNTS, NULL, AgentState, Counts, Kernel, Vector
from evsim.engine.randomness import keys
from evsim.engine.time.ticks import HORIZON

MOST_IN_ROW = (1 << COUNT_BITS) - 1


def next_double(k: Kernel) -> float:
    k.drawn += 1
    return keys.uniform(k.stream, k.drawn)


def new_counts(k: Kernel, first_counts: int) -> Counts:
    counts = cast(Counts, take(k, k.counts))
    counts.next = NULL
    i = 0
    while i < COUNTS:
        poke(counts, 8 + 8 * i, first_counts >> COUNT_BITS * i & MOST_IN_ROW)
        i += 1
    return counts


def place_of(k: Kernel, labels: Vector[int], label: int) -> int:
    place = 0
    while place < labels.size and labels[place] != label:
        place += 1
    if place == labels.size:
        push(k, labels, label)
    return place


def count_at(k: Kernel, agent: AgentState, label: int) -> int:
    """The address of the agent's count with this label."""
    return count_in(k, agent, place_of(k, k.families[agent.family].labels, label))


def count_in(k: Kernel, agent: AgentState, place: int) -> int:
    own = particulars_of(k, agent)
    if not own.counts:
        own.counts = new_counts(k, agent.first_counts if k.families[agent.family].decides else 0)
    counts = own.counts
    while place >= COUNTS:
        if not counts.next:
            counts.next = new_counts(k, 0)
        counts = counts.next
        place -= COUNTS
    return cast(int, counts) + 8 + 8 * place


def free_counts(k: Kernel, agent: AgentState) -> None:
    own = particulars_of(k, agent)
    while own.counts:
        counts = own.counts
        own.counts = counts.next
        give_back(k.counts, counts)


def start_call(k: Kernel, agent: AgentState, label: int, number: int) -> None:
    k.stream = particulars_of(k, agent).key + label + number * keys.CALL
    k.drawn = 0


def count_one(k: Kernel, agent: AgentState, label: int) -> int:
    """Gives the count afterwards."""
    family = k.families[agent.family]
    place = place_of(k, family.labels, label)
    if family.decides and not agent.counts and place < COUNTS:
        before = agent.first_counts >> COUNT_BITS * place & MOST_IN_ROW
        if before < MOST_IN_ROW:
            agent.first_counts += 1 << COUNT_BITS * place
            return before + 1
    count = count_in(k, agent, place)
    poke(count, 0, peek(count, 0) + 1)
    return cast(int, peek(count, 0))


def next_call(k: Kernel, agent: AgentState, label: int) -> None:
    start_call(k, agent, label, count_one(k, agent, label))


def exponential_ticks(draw: float, mean: int) -> int:
    """For the schedule "poisson". Any length past the horizon is just past it."""
    ticks = float(mean) * (0.0 - log(1.0 - draw))
    return HORIZON + 1 if ticks > HORIZON else max(round(ticks), int(mean > 0))


def new_key(k: Kernel, label: int) -> int:
    # An update has a continuing stream.
    if k.updated and k.stream == particulars_of(k, k.updated).key + k.update_label:
        return keys.word(k.stream + label, count_one(k, k.updated, k.update_label ^ label))
    i = k.made_from
    while i < k.made.size and k.made[i] != label:
        i += 2
    if i == k.made.size:
        push(k, k.made, label)
        push(k, k.made, 0)
    k.made[i + 1] += 1
    return keys.word(k.stream + label, k.made[i + 1])
