"""The stream that is running, and the counts of an agent's calls."""

from math import log
from typing import cast

from evsim.compiled.core.memory import give_back, push, take
from evsim.compiled.core.primitives import peek, poke
from evsim.compiled.layout import COUNTS, AgentState, Counts, Kernel
from evsim.engine.randomness import keys
from evsim.engine.time.ticks import HORIZON


def next_double(k: Kernel) -> float:
    k.drawn += 1
    return keys.uniform(k.stream, k.drawn)


def new_counts(k: Kernel) -> Counts:
    counts = cast(Counts, take(k, k.counts))
    i = 0
    while i <= COUNTS:
        poke(counts, 8 * i, 0)
        i += 1
    return counts


def count_at(k: Kernel, agent: AgentState, label: int) -> int:
    """The address of the agent's count with this label."""
    labels = k.families[agent.family].labels
    place = 0
    while place < labels.size and labels[place] != label:
        place += 1
    if place == labels.size:
        push(k, labels, label)
    if not agent.counts:
        agent.counts = new_counts(k)
    counts = agent.counts
    while place >= COUNTS:
        if not counts.next:
            counts.next = new_counts(k)
        counts = counts.next
        place -= COUNTS
    return cast(int, counts) + 8 + 8 * place


def free_counts(k: Kernel, agent: AgentState) -> None:
    while agent.counts:
        counts = agent.counts
        agent.counts = counts.next
        give_back(k.counts, counts)


def start_call(k: Kernel, agent: AgentState, label: int, number: int) -> None:
    k.stream = agent.key + label + number * keys.CALL
    k.drawn = 0


def count_one(k: Kernel, agent: AgentState, label: int) -> int:
    """Gives the count afterwards."""
    count = count_at(k, agent, label)
    poke(count, 0, peek(count, 0) + 1)
    return cast(int, peek(count, 0))


def next_call(k: Kernel, agent: AgentState, label: int) -> None:
    start_call(k, agent, label, count_one(k, agent, label))


def exponential_ticks(draw: float, mean: int) -> int:
    """For the schedule "poisson". Any length past the horizon is just past it."""
    ticks = float(mean) * (0.0 - log(1.0 - draw))
    return HORIZON + 1 if ticks > HORIZON else max(round(ticks), int(mean > 0))


def new_key(k: Kernel, label: int) -> int:
    if k.updated and k.stream == k.updated.key + k.update_label:  # A continuing stream.
        return keys.word(k.stream + label, count_one(k, k.updated, k.update_label ^ label))
    i = k.made_from
    while i < k.made.size and k.made[i] != label:
        i += 2
    if i == k.made.size:
        push(k, k.made, label)
        push(k, k.made, 0)
    k.made[i + 1] += 1
    return keys.word(k.stream + label, k.made[i + 1])
