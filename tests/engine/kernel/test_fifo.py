"""Several servers that come and go, and callers who hang up, against a plain FIFO queue."""

import random
from math import inf

import pytest

from evsim import EXCLUSIVE, WAIT, Agent, Interaction, Model, Row, Simulation


def plain_queue(calls, shifts):
    """Each caller's wait, or None. In arrival order, each takes the server that is free first."""
    free_at, waits = [on for on, _ in shifts], []
    for arrival, service, patience in calls:
        starts = [max(arrival, free) for free in free_at]
        start, server = min((s, i) for i, s in enumerate(starts) if s < shifts[i][1])
        if start - arrival <= patience:
            free_at[server] = start + service
        waits.append(start - arrival if start - arrival <= patience else None)
    return waits


class Caller(Agent):
    number: int = 0
    service: float = 0.0
    patience: float = 0.0


class Server(Agent):
    rank: int = 0
    on: float = 0.0
    off: float = inf


@pytest.mark.parametrize("joining", ["spawn", "wake"])
@pytest.mark.parametrize("seed", range(8))
def test_each_wait_equals_that_of_a_plain_queue(seed, joining):
    rng, calls, now = random.Random(seed), [], 0.0
    for _ in range(400):
        now += rng.expovariate(3)
        calls.append((now, rng.expovariate(1), rng.choice([0, 1e6, rng.expovariate(0.3)])))
    shifts = [(0, inf), (0, inf)]
    shifts += [(on := rng.uniform(0, now), on + rng.uniform(1, 20)) for _ in range(10)]
    waits = {}

    def first_free(server, world):
        """Which free server is taken matters when shifts differ, so pin it as the oracle does."""
        return world.ledger.holder(server) or not any(
            other.rank < server.rank and other.on <= world.now < other.off
            for other in world.agents(Server)
            if not world.ledger.holder(other)
        )

    class Call(Interaction):
        occupancy = EXCLUSIVE

        def duration(self, caller, server, world):
            return caller.service

        def trigger(self, caller, server, world):
            return caller.number not in waits and first_free(server, world)

        def prerequisite(self, caller, server, world):
            return server.on <= world.now < server.off

        def begin(self, caller, server, world):
            waits[caller.number] = world.now - world.current.decided

        def abandon(self, caller, server, world, progress):
            waits[caller.number] = None

    def setup(world):
        for rank, (on, off) in enumerate(shifts):
            fields = {"rank": rank, "on": on - 1e-9, "off": off}
            if joining == "spawn":
                world.at(on, lambda w, f: w.spawn(Server, **f), fields)
            else:
                world.at(on, lambda w, server: w.wake(server), world.spawn(Server, **fields))
        for number, (arrival, service, patience) in enumerate(calls):
            fields = {"number": number, "service": service, "patience": patience, "idle": None}
            world.at(arrival, lambda w, f: w.spawn(Caller, **f), fields)

    row = Row(Caller, Call(), Server, when_busy=WAIT, patience=lambda s, t, w: s.patience)
    Simulation(Model([row], setup), seed=seed, effects="start", every=1000).run(1000)
    expected = plain_queue(calls, shifts)
    assert [waits[number] for number in range(len(calls))] == pytest.approx(expected, abs=1e-6)
    assert expected.count(None) > 20 and sum(bool(wait) for wait in expected) > 50
