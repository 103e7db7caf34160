import random

import pytest

from evsim import Agent, Model, Simulation
from evsim.engine.kernel.numbering import Entry, Numbering


class Member(Agent): ...


def states(count):
    world = Simulation(Model([])).world
    return [world.spawn(Member)._evsim for _ in range(count)]


def test_it_numbers_as_a_list_in_id_order_does():
    draw, members, numbering, entries = random.Random(1), states(80), Numbering(), {}
    for _ in range(600):
        member = draw.choice(members)
        if member in entries:
            numbering.remove(entries.pop(member))
        else:
            entries[member] = Entry(member, draw.randint(1, 4))
            numbering.add(entries[member])
        truth = [(entries[m], i) for m in members if m in entries for i in range(entries[m].size)]
        assert [*map(numbering.find, range(numbering.size))] == truth
    with pytest.raises(IndexError):
        numbering.find(numbering.size)


@pytest.mark.parametrize("stride", [1, -1, 8])
def test_ids_that_come_in_order_leave_the_tree_shallow(stride):
    def depth(entry):
        return 0 if entry is None else 1 + max(depth(entry.left), depth(entry.right))

    numbering, entries = Numbering(), [Entry(member, 1) for member in states(4000)[::stride]]
    for entry in entries:
        numbering.add(entry)
    assert depth(max(entries, key=lambda entry: entry.priority)) < 40
