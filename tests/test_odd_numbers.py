"""numpy's numbers and the like give the run that Python's own give, on either kernel."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from evsim import (
    EXCLUSIVE,
    QUEUE,
    SKIP,
    Agent,
    Box,
    Cone,
    Interaction,
    Links,
    Model,
    Moore,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.model.reach import Shape

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


class Meet(Interaction):
    duration, occupancy = 1, EXCLUSIVE

    def effect(self, source, target, world):
        world.move(source, source.x + 1, source.y)


def outcome(*rows, space=None):
    def setup(world):
        for i in range(6):
            world.spawn(Agent, at=(i, i))

    simulation = Simulation(Model(rows, setup, space or Box(8, 8)), trace=True)
    trace = [*simulation.run(5).trace]
    assert trace
    return trace, repr([(a.x, a.y) for a in simulation.world.agents(Agent)])


def row(meet=None, when_busy=SKIP, **options):
    return Row(Agent, meet or Meet(), Agent, when_busy=when_busy, **options)


WHOLE = {
    "priority": lambda n: [row(priority=n), row(Meet(name="Lesser"), priority=n - n)],
    "count": lambda n: [row(count=n)],
    "max_rate": lambda n: [row(rate=lambda source, target, world: 1, max_rate=n)],
    "hops": lambda n: [row(within=Links(nx.path_graph(6), n))],
    "cone": lambda n: [row(within=Cone(n, n))],
}


@pytest.mark.parametrize("kind", [np.int64, np.uint8])
@pytest.mark.parametrize("rows", WHOLE.values(), ids=WHOLE)
def test_numpys_integers(rows, kind):
    assert outcome(*rows(kind(2))) == outcome(*rows(2))


@pytest.mark.parametrize("kind", [np.float32, Fraction])
def test_a_square_keeps_its_corners(kind):
    assert outcome(row(within=Moore(kind(1)))) == outcome(row(within=Moore(1)))


@pytest.mark.parametrize("yes", [1, np.True_])
def test_flags(yes):
    def queue(flag):
        meet = Meet(interruptible=flag, keeps=flag)
        return row(meet, QUEUE, count=2, preempts=flag, reserve=flag)

    assert outcome(queue(yes)) == outcome(queue(True))


def test_a_shape_that_uses_numpy():
    class Square(Shape):
        radius = 2

        def covers(self, dx, dy, heading):
            return np.abs([dx, dy]).max() <= self.distance

    assert outcome(row(within=Square(1))) == outcome(row(within=Moore(1)))


def test_a_space_that_uses_numpy():
    class Pen(Box):
        def place(self, x, y):
            return np.clip([x, y], 0, 8)

        def offset(self, a, b):
            return np.array([b.x - a.x, b.y - a.y])

    assert outcome(row(within=Moore(2)), space=Pen(8, 8)) == outcome(row(within=Moore(2)))


def test_a_saved_row_that_has_numpys_numbers(tmp_path):
    simulation = Simulation(Model([saved := row(count=2)]))
    vars(saved)["count"] = np.int64(2)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    loaded = load_checkpoint(tmp_path / "run.ckpt")
    assert loaded.world.rows(Agent)[0].takes_several is True
