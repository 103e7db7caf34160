"""`life` and `cooperation`, against the same rules on arrays."""

import numpy as np
import pytest

from evsim import Model, Simulation, Update
from evsim.scenarios import cooperation, life

SIZE = 12


def shifted(grid):
    """The grid as each of a cell's nine sees it."""
    return np.array([np.roll(grid, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)])


def next_life(on):
    around = shifted(on).sum(axis=0) - on
    return (around == 3) | (on & (around == 2))


def next_cooperation(cooperates):
    score = shifted(cooperates).sum(axis=0) * np.where(cooperates, 1, 1.85)
    return shifted(score * cooperates).max(axis=0) > shifted(score * ~cooperates).max(axis=0)


CASES = [
    (life, life.Cell, "on", next_life),
    (cooperation, cooperation.Player, "cooperates", next_cooperation),
]


def grids(simulation, family, field, steps):
    for step in range(steps + 1):
        simulation.run(step)
        yield simulation.world.values(family, field).reshape(SIZE, SIZE)


def as_update(model):
    (row,) = model.matrix
    update = Update(row.source, row.interaction, synchronous=True)
    return Model([], model.setup, model.space, updates=[update])


@pytest.mark.parametrize(("scenario", "family", "field", "rule"), CASES)
@pytest.mark.parametrize("form", ["start", "end", "update"])
def test_synchronous_equals_numpy_cell_for_cell(scenario, family, field, rule, form):
    model = scenario.model(SIZE)
    if form == "update":
        simulation = Simulation(as_update(model), seed=2)
    else:
        simulation = Simulation(model, "naive", 2, effects=form, schedule="synchronous")
    expected, *later = grids(simulation, family, field, 40)
    for grid in later:
        expected = rule(expected)
        assert (grid == expected).all()
    assert len({grid.tobytes() for grid in later}) > 10


@pytest.mark.parametrize(("scenario", "family", "field", "rule"), CASES)
def test_fixed_equals_a_sweep_along_the_rows(scenario, family, field, rule):
    simulation = Simulation(scenario.model(SIZE), "naive", schedule="fixed")
    expected, *later = grids(simulation, family, field, 3)
    for grid in later:
        for cell in np.ndindex(SIZE, SIZE):
            expected[cell] = rule(expected)[cell]
        assert (grid == expected).all()
