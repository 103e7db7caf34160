from itertools import pairwise

import pytest

from evsim import Simulation
from evsim.scenarios import airport


@pytest.mark.slow
def test_passengers_are_served_one_at_a_time_in_the_order_of_their_line_and_go_upstairs():
    simulation = Simulation(airport.model(agents=30, check_in=4, security=3), trace=True)
    world = simulation.world
    (terminal,) = world.agents(airport.Terminal)
    below = [p for p in world.agents(airport.Passenger) if p.z == 0]
    result = simulation.run(60)
    for stage, service in [("check-in", "CheckIn"), ("security", "Screen")]:
        (line,) = terminal.lines[stage]
        served = [r for r in result.trace if r.interaction == service]
        assert len(served) >= 3
        assert all(before.end <= after.start for before, after in pairwise(served))
        second = [
            r.source for r in result.trace if r.occupancy == "kept" and r.targets == (line[1].id,)
        ]
        order = [r.source for r in served if r.source in second]
        assert order and order == second[: len(order)]
    assert any(passenger.z == airport.UPSTAIRS for passenger in below)
    assert terminal.boarded > 5 and world.count(airport.Passenger) == 30
