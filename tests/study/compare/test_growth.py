"""A population that lives on lost writes must not keep a comparison from ending."""

from evsim import PARALLEL, Agent, Interaction, Model, Row, compare
from evsim.study.compare import experiment


class Larder(Agent):
    food: int = 3


class Mouse(Agent):
    pass


class Breed(Interaction):
    duration, occupancy = 1, PARALLEL

    def prerequisite(self, source, target, world):
        return target.food > 0

    def effect(self, source, target, world):
        target.food -= 1
        world.spawn(Mouse)


def setup(world):
    world.spawn(Larder, food=8)
    world.spawn(Mouse)


MICE = Model([Row(Mouse, Breed(), Larder)], setup, measures={"mice": lambda w: w.count(Mouse)})


def test_a_synchronous_rung_that_runs_away_is_left_out_unless_it_is_named(monkeypatch):
    monkeypatch.setattr(experiment, "_FEW_AGENTS", 50)
    found = compare(MICE, 9, replications=2)
    assert found.headline.startswith("On naive:synchronous, writes were lost and the population")
    (left_out,) = found.not_tested
    assert left_out.rung == "naive:synchronous"
    assert "129 agents" in left_out.reason and "Larder.food" in left_out.reason
    named = compare(MICE, 9, engines="naive", schedules="synchronous", replications=2)
    assert not named.not_tested and named.rows[1].mean > 5 * named.rows[0].mean
