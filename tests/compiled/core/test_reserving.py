import pytest

from evsim import EXCLUSIVE, QUEUE, SKIP, Agent, Interaction, Model, Row, Simulation

Worker, Trainee, Part, Tool, Job, Guest = (
    type(name, (Agent,), {"idle": None})
    for name in ("Worker", "Trainee", "Part", "Tool", "Job", "Guest")
)


class Fitter(Worker):
    """It waits for a tool, and there is none."""


def row(source, name, target, when_busy):
    interaction = Interaction(name=name, duration=4, occupancy=EXCLUSIVE)
    return Row(source, interaction, target, when_busy=when_busy)


ROWS = [
    row(Job, "Build", (Worker, Part), QUEUE),
    row(Fitter, "Fetch", Tool, QUEUE),
    row(Guest, "Ask", Worker, SKIP),
]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("families", [(Trainee, Fitter), (Fitter, Trainee)])
def test_a_waiter_that_is_not_needed_stops_no_reservation(families, listed, compiled):
    """Whatever the order of the workers, which a measure that lists them may change."""

    def setup(world):
        for family in families:
            world.spawn(family)
        world.at(1, lambda world: world.become(world.agents(Trainee)[0], Worker))
        for time, family in ((2, Job), (3, Guest), (5, Part)):
            world.at(time, lambda world, family: world.spawn(family), family)

    measures = {"workers": lambda world: len(world.agents(Worker))} if listed else {}
    result = Simulation(Model(ROWS, setup, measures=measures), trace=True, compiled=compiled).run(8)
    assert [(r.interaction, r.start) for r in result.trace] == [("Fetch", None), ("Build", 5.0)]
