from dataclasses import dataclass

import pytest

from evsim import PARALLEL, SKIP, WAIT, Agent, Interaction, Model, ModelError, Row
from evsim.scenarios.sheep import Eat
from tests.tiny import A, B, act


class Timeless(Interaction):
    pass


class Misspelt(Interaction):
    duration = 1

    def prerequisit(self, source, target, world):
        return False


class Inherited(Misspelt):
    pass


class Flagged(Interaction):
    duration = 1
    interruptable = True


class Needy(Interaction):
    duration = 1
    amount: float


@dataclass
class Data(Agent):
    n: int = 0


class Placed(Agent):
    x: float = 0.0


class Restless(Agent):
    idle = -1


def steps(world):
    yield


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Eat(gian=7), "Eat has no parameter 'gian'. Did you mean 'gain'"),
        (lambda: A(n=1), r"world.spawn\(A"),
        (lambda: Row(A, Eat, B, when_busy=SKIP), r"write Eat\(\)"),
        (lambda: Row(A, B), "must be an Interaction"),
        (lambda: Row("A", Eat(), B, when_busy=SKIP), "source must be a family"),
        (lambda: Row(A, Eat(), 3, when_busy=SKIP), "target of Eat must be a family"),
        (lambda: Row(A, Timeless()), "Timeless needs a duration"),
        (lambda: Row(A, Timeless(duration=1), B, when_busy=SKIP), "needs an occupancy"),
        (lambda: Row(A, Needy()), "Needy.amount has no default"),
        (lambda: Row(A, Flagged()), "Did you mean 'interruptible'"),
        (lambda: Row(A, Inherited()), "Did you mean 'prerequisite'"),
        (lambda: Row(A, Misspelt()), "Did you mean 'prerequisite'"),
        (
            lambda: Row(A, act("X", occupancy="exclusiv"), B, when_busy=SKIP),
            "Did you mean 'exclusive'",
        ),
        (lambda: Row(A, act("X", occupancy=PARALLEL, keeps=True), B), "must be EXCLUSIVE"),
        (lambda: Row(A, act("X", interruptible="no")), "True or False"),
        (lambda: Row(A, act("X", effect=lambda s, w: 0)), r"X.effect must take \(source, target"),
        (lambda: Row(A, act("X", abandon=lambda s, t, w: 0)), "X.abandon must take.*progress"),
        (lambda: Row(A, act("X", trigger=True)), "X.trigger must be a function"),
        (lambda: Row(A, Eat(), B, when_busy="wiat"), "Did you mean 'wait'"),
        (lambda: Row(A, Eat(), B, within=-1, when_busy=SKIP), "A: Eat -> B, within"),
        (lambda: Row(A, Eat(), B, patience=-1, when_busy=SKIP), "patience"),
        (lambda: Row(A, Eat(), B, priority="high", when_busy=SKIP), "priority"),
        (lambda: Row(A, Eat(), B, count=0, when_busy=SKIP), "count"),
        (lambda: Row(A, Eat(), within=1), "no target"),
        (lambda: Row(Data, Eat()), "dataclass"),
        (lambda: Row(Placed, Eat()), "Placed.x is built in"),
        (lambda: Row(Restless, Eat()), "Restless.idle"),
        (lambda: Model(Row(A, Eat()), print), "list of rows"),
        (lambda: Model([(A, Eat())], print), r"matrix\[0\]"),
        (lambda: Model([Row(A, Eat(), B, within=1, when_busy=SKIP)], print), "no space"),
        (lambda: Model([], lambda: 0), r"setup must take \(world\)"),
        (lambda: Model([], steps), "never run"),
        (lambda: Model([], print, space=(3, 3)), "Torus"),
        (lambda: Model([], print, measures={"time": len}), "other than 'time'"),
        (lambda: Model([], print, measures={"m": 3}), "measure 'm' must be a function"),
        (lambda: Model([], print, measures=[len]), "map names"),
    ],
)
def test_a_mistake_is_named_when_the_model_is_built(build, message):
    with pytest.raises(ModelError, match=message):
        build()


def test_keywords_override_one_instance_only():
    assert (Eat(gain=9).gain, Eat().gain, Eat().name) == (9, 7, "Eat")


def test_a_policy_may_be_given_as_text():
    assert Row(A, Eat(), B, when_busy="Wait").when_busy is WAIT
