"""Which of a measure's errors are missing values. A has died out, and the one B has an n of 0."""

import statistics
from collections import Counter
from functools import partial

import numpy as np
import pytest

from evsim import Torus
from tests.tiny import A, B, simulate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def ratio(above, below):
    return above / below


def sizes(world, family=A):
    return [agent.n for agent in world.agents(family)]


def mean_of(family, world):
    values = sizes(world, family)
    return sum(values) / len(values)


def by_names(world):
    total, number = sum(sizes(world, B)), world.count(A)
    divisor = number * 2
    return total / divisor


def by_unpacking(world):
    number, total = (lambda values: (len(values), sum(values)))(sizes(world))
    return total / number


def by_loop(world):
    total = number = 0
    for agent in world.agents(A):
        if agent.n >= 0:
            total += agent.n
            number += 1
    total /= number
    return total


def by_appending(world):
    found = []
    for agent in world.agents(A):
        found.append(agent.n)
    return statistics.median(found)


def by_extending(world):
    found = []
    found.extend(sizes(world))
    return max(found)


def by_closure(world):
    number = world.count(A)
    return sum(agent.n / number for agent in world.agents(B))


def by_size(world):
    values = world.values(A, "n")
    total = float(values.sum())
    return total / values.size


def by_comprehension(world):
    values = [agent.n for agent in world.agents(A) if agent.n > 0]
    total = sum(values)
    return total / len(values)


def by_while(world):
    left, number = [*world.agents(A)], 0
    while left:
        left.pop()
        number += 1
    return 1 / number


def by_test(world):
    found, number = world.agents(A), 0
    for agent in world.agents(B):
        if agent in found:
            number += 1
    return 1 / number


def by_walrus(world):
    if (number := world.count(A)) < 100:
        return 1 / number


def by_inner_function(world):
    found = []

    def gather(family):
        found.extend(sizes(world, family))

    gather(A)
    return max(found)


def by_choice(world):
    agents = world.agents(A) if world.now >= 0 else world.agents(B)
    return 1 / len(agents)


MISSING = [
    lambda w: 1 / (w.count(A) if w.now >= 0 else 3),
    lambda w: 1 / (w.count(A) * (2 if w.now else 3)),
    lambda w: 1 / (w.count(A) or len(w.agents(B)) - 1),
    *(by_while, by_test, by_walrus, by_inner_function, by_choice),
    lambda w: w.count(B) / w.count(A),
    lambda w: 2.5 // len(w.agents(A)),
    lambda w: sum(a.n for a in w.agents(A)) / sum(a.n**2 for a in w.agents(A)),
    lambda w: 1 / len([a for a in w.agents(A) if a.n]),
    lambda w: round(statistics.fmean(a.n for a in w.agents(A) if a.n == 3), 2),
    lambda w: statistics.stdev(sizes(w)) if w.now >= 0 else None,
    lambda w: w.values(A, "n").max(),
    lambda w: np.average(sizes(w), weights=sizes(w)),
    lambda w: np.percentile([*(a.n for a in w.agents(A))], q=9),
    lambda w: max(w.agents(A), key=lambda a: a.n).n,
    lambda w: max(Counter(sizes(w)).values()),
    lambda w: min(*[sizes(w)]),
    lambda w: min(a.n for b in w.agents(B) for a in w.near(b, A, 2)),
    lambda w: statistics.mean(a.n for b in w.agents(B) for a in w.near(b, A, 2)),
    lambda w: statistics.fmean(a.n for b in w.agents(B) for a in w.near(b, A, 2)),
    lambda w: [mean_of(family, w) for family in (B, A)],
    lambda w: ratio(3, w.count(A)),
    lambda w: 100 * mean_of(A, w),
    partial(mean_of, A),
    *(by_names, by_unpacking, by_loop, by_appending, by_extending),
    *(by_closure, by_size, by_comprehension),
]


def load(world):
    patients = world.count(A)
    beds = world.agents(B)[0].n
    return patients / beds


def load_of_each(world):
    patients, total = world.agents(A), 0
    for ward in world.agents(B):
        total += len(patients) / ward.n
    return total


def longest_queue(world):
    queue = [b for b in world.agents(B) if b.n]
    print(world.count(A))
    return max(queue)


def load_by_name(world):
    loads, beds = {}, world.agents(B)[0].n
    loads["all"] = world.count(A) / beds
    return loads


def load_in_list(world):
    loads, beds = [], world.agents(B)[0].n
    loads.append(world.count(A) / beds)
    return loads


MISTAKES = [
    lambda w: w.count(A) / (w.agents(B)[0].n if w.now >= 0 else 1),
    *(load_by_name, load_in_list),
    lambda w: (1 + w.count(A)) / w.agents(B)[0].n,
    lambda w: len(w.agents(A)) / sum(sizes(w, B)),
    lambda w: sum([a.n for a in w.agents(A)]) / sum([a.n for a in w.agents(B)]),
    lambda w: w.count(A) / w.now,
    lambda w: w.count(A) % 0,
    lambda w: w.count(A) + ratio(1, 0),
    lambda w: w.count(A) + max([]),
    lambda w: w.count(A) + statistics.stdev(sizes(w, B)),
    lambda w: sum(w.count(A) / b.n for b in w.agents(B)),
    lambda w: round(load(w), 2),
    *(load, load_of_each, longest_queue),
]


def read(measure):
    return simulate([], B, space=Torus(5, 5), measures={"m": measure}).run(0).series["m"]


@pytest.mark.parametrize("measure", MISSING, ids=range(len(MISSING)))
def test_a_statistic_of_an_empty_family_is_missing(measure):
    assert read(measure) == [None]


@pytest.mark.parametrize("measure", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_beside_an_empty_family_is_raised(measure):
    with pytest.raises((ZeroDivisionError, ValueError), match="in the measure 'm'"):
        read(measure)
