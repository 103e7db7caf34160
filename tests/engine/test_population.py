from math import tau

import pytest

from evsim import SKIP, Box, Cone, Model, Moore, Row, Simulation, VonNeumann
from tests.tiny import A, B, act, simulate


class Streets(Box):
    def distance(self, a, b):
        return abs(a.x - b.x) + abs(a.y - b.y)


class Countable(Box):
    def __len__(self):
        return 0


SIDES, ALL_ROUND = [1, 3, 5, 7], [0, 1, 2, 3, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("within", "expected"),
    [(1.5, SIDES), (Moore(1), ALL_ROUND), (VonNeumann(1), SIDES), (Cone(1.5, tau), ALL_ROUND)],
)
def test_a_spaces_own_distance_rules_a_radius_and_leaves_a_shape_whole(within, expected):
    world = simulate([], lambda w: w.tile(A), space=Streets(3, 3)).world
    assert [a.id for a in world.near(world.agents(A)[4], A, within)] == expected


def test_a_space_that_is_false_is_still_a_space():
    result = simulate(
        [Row(A, act("Meet"), B, within=1, when_busy=SKIP)], A, B, space=Countable(3, 3)
    ).run(0.5)
    assert result.interactions == 1


@pytest.mark.parametrize("usual", [3, 2.5, True])
@pytest.mark.parametrize("odd", [None, 4, 0.5, False, float("nan"), 2**70, "text", "subclass"])
def test_a_large_family_is_recorded_as_a_small_one_is(usual, odd):
    class Sub(A):
        pass

    def first_rows(count):
        def setup(world):
            world.spawn(Sub, n=usual) if odd == "subclass" else world.spawn(A, n=odd)
            for _ in range(count):
                world.spawn(A, n=usual)

        result = Simulation(Model([], setup, record={A: ["n"]})).run(0)
        return repr([*result._evsim_agents][:3])

    assert first_rows(300) == first_rows(2)
