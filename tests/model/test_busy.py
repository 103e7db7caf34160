"""A row that holds its target must say what to do when that is busy."""

import pytest

from evsim import PARALLEL, SKIP, ModelError, Row
from evsim.library import Eat
from evsim.minds import Activity
from tests.tiny import A, B, act


class Edible(A):
    is_hungry = digest = is_edible = be_eaten = None


@pytest.mark.parametrize(
    "build",
    [
        lambda: Row(A, act("Serve"), B),
        lambda: Row(A, act("Serve", occupancy="Exclusive"), B, when_busy=None),
        lambda: Row(A, act("Serve", duration=0), B),
        lambda: Row(A, act("Serve"), B, count=2, patience=3),
        lambda: Row(A, act("Serve"), B, rate=2),
        lambda: Row(Edible, Eat(name="Serve"), Edible),
        lambda: Activity("Serve", act("Use"), B),
    ],
)
def test_the_refusal_gives_each_choice_a_line(build):
    with pytest.raises(ModelError, match=r"^The (row|activity) .*Serve.* when_busy=") as refusal:
        build()
    words = [line.split()[0] for line in str(refusal.value).splitlines()[1:5]]
    assert words == ["SKIP", "WAIT", "QUEUE", "INTERRUPT"]


def test_a_row_that_holds_no_target_need_not_say():
    rows = [
        Row(A, act("Alone")),
        Row(A, act("Watch", occupancy=PARALLEL), B),
        Row(A, act("Infect", duration=None), B, rate=2),
    ]
    assert [row.when_busy for row in rows] == [SKIP] * 3
    assert Activity("Watch", act("Watch", occupancy=PARALLEL), B).options == {}
