from math import tau

import pytest

from evsim import SKIP, Box, Cone, Moore, Row, VonNeumann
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
