"""The core's memory, at edges that only a long or an unlucky run reaches. It runs as Python."""

from types import SimpleNamespace

from evsim.compiled.core import memory


def test_a_sum_of_ticks_carries_so_that_no_number_of_terms_overflows_it():
    area, terms = SimpleNamespace(high=0, low=0), [2**32 - 1, -1, 5 - 2**62, 2**62, 2**31] * 9
    for ticks in terms:
        memory.add_ticks(area, ticks)
        assert 0 <= area.low < 2**32
    assert (area.high << 32) + area.low == sum(terms)
