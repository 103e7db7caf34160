"""The core's memory, at edges that only a long or an unlucky run reaches."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from evsim import Model, Simulation
from evsim.compiled import layout
from evsim.compiled.core import memory
from evsim.compiled.host.memory import Memory, view, words_at
from evsim.compiled.host.tallies import _fill_buckets
from evsim.engine.kernel.tally import BATCH, Tally


def test_a_sum_of_ticks_carries_so_that_no_number_of_terms_overflows_it():
    area, terms = SimpleNamespace(high=0, low=0), [2**32 - 1, -1, 5 - 2**62, 2**62, 2**31] * 9
    for ticks in terms:
        memory.add_ticks(area, ticks)
        assert 0 <= area.low < 2**32
    assert (area.high << 32) + area.low == sum(terms)


def test_replacing_a_small_block_does_not_free_those_beside_it(monkeypatch):
    owner, k = Memory(), SimpleNamespace(spare=0, spare_bytes=0)
    monkeypatch.setattr(memory, "ask_host", lambda k, _, old, size, __: owner.resize(old, size))
    changed = owner.new(layout.Watch).changed
    vector = view(layout.Vector, changed)
    for _ in range(2 * memory.SPARE // memory.SMALL):
        vector.data, vector.size = memory.allocate(k, memory.SMALL), 1
        before = owner.size
        owner.fill(changed, [])
        assert owner.size >= before


def test_a_huge_block_keeps_its_start_as_it_shrinks_and_grows():
    owner, words = Memory(), list(range(2**19))
    address = owner.resize(owner.store(words), 2**24)
    for size in (2**22, 2**24 + 8, 2**26, 2**22):
        address = owner.resize(address, size)
        assert owner.size == size
        assert words_at(address, len(words)).tolist() == words
    assert not words_at(owner.resize(address, 2**22, clear=True), len(words)).any()


def test_the_cores_buckets_are_those_that_sorting_gives():
    runtime = Simulation(Model([], id), compiled=True).world._evsim.runtime
    random = np.random.default_rng(1)
    ticks = random.integers(0, 2**63, 9000) >> random.integers(0, 64, 9000)
    ticks[:4] = 0, 1, 2**63 - 1, 2**62
    by_sorting, by_core = Tally(), Tally()
    for part in np.array_split(ticks, 3):
        by_sorting.extend(part)
        by_core.extend(part, partial(_fill_buckets, runtime))
    assert by_core.count == 4 * BATCH
    for name in ("sizes", "lows", "highs"):
        assert getattr(by_core, name).tolist() == getattr(by_sorting, name).tolist()
