"""Who is ahead of a waiter, and how its wait ends."""

import pytest

from evsim import WAIT, Row, explain
from evsim.study.explain import situation
from evsim.study.explain.explanation import explain_in
from tests import ward
from tests.engine.kernel.test_queues import come, queue, serve
from tests.tiny import A, B, C, act, later, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def test_a_queue_is_named_in_its_order():
    assert explain(ward.model(), 4, 7.5)[-1].afterwards.splitlines()[1:] == [
        "Ahead of it: Urgent 7 and Urgent 8.",
        "It goes on at 10, with Nurse 1 and Room 2.",
    ]


def test_a_waiter_for_another_target_is_not_ahead():
    own = serve(duration=5, prerequisite=lambda s, t, w: s.id % 2 == t.id)
    start = B, B, come(A, 0, 0.1, 0.2, 0.3, 0.4)
    _, told = explain_in(simulate([Row(A, own, B, when_busy=WAIT)], *start), 6, 1)
    assert told.splitlines() == [
        "After time 1 it is waiting in Serve since 0.4: second in the queue; "
        "B 0 is the target of A 2's Serve until 5.",
        "Ahead of it: A 4.",
        "It starts at 10, with B 0.",
    ]


@pytest.mark.parametrize(
    ("options", "more", "words"),
    [
        ({"patience": 4}, [], "It gives up at 4, unserved."),
        ({}, [later(3, lambda w: w.remove(w.agents(A)[0]))], "It stops waiting at 3, unserved."),
        ({}, [], "It is never served, as nothing is left to happen."),
        ({}, [later(3, lambda w: 1 / 0)], "It is still waiting at 3, when the model fails."),
        ({}, [C], ", as far as the run was taken."),
    ],
)
def test_a_wait_that_is_not_served(monkeypatch, options, more, words):
    monkeypatch.setattr(situation, "LEAST_AHEAD", 50)
    rows = [queue(A, serve(), B, **options), Row(C, act("Tick"))]
    assert explain_in(simulate(rows, A, *more), 0, 1)[1].endswith(words)
