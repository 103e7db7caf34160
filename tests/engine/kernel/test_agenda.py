import random
from heapq import heappop, heappush

import pytest

from evsim.engine.kernel.agenda import Agenda
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import HORIZON


@pytest.mark.parametrize("seed", range(20))
def test_turns_come_in_the_order_of_a_heap(seed):
    rng, clock, dead, heap = random.Random(seed), Clock(None, []), set(), []
    agenda = Agenda(clock, lambda event: event not in dead)
    for _ in range(600):
        for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 40 * (rng.random() < 0.2)])):
            tick = clock.tick + rng.choice([0, 0, 1, 2, rng.randrange(50)])
            event = (tick, rng.choice([3, 5, 5]), rng.getrandbits(64), None)
            heappush(heap, event)
            agenda.add_turn(tick, event)
        if heap and rng.random() < 0.3:
            dead.add(rng.choice(heap))
        live = sorted({*heap} - dead)
        if rng.random() < 0.1:
            assert agenda.compact() == len(live)
        if rng.random() < 0.3:
            assert agenda.first_live_tick() == (live[0][0] if live else HORIZON)
        assert sorted(agenda.live_turns()) == live
        while live:
            if not (agenda.ready or agenda.new or agenda.few):
                clock.move_to(agenda.ticks[0])
                agenda.arrive()
            agenda.settle()
            if (event := agenda.ready.pop()) not in dead:
                assert event == live[0] and event[0] == clock.tick
                while heappop(heap) != event:
                    pass
                break
