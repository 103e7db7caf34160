"""A loaded set has the order of the saved one, and keeps in step with it."""

import random

import pytest

from evsim import Agent, Interaction, Model, Row, Simulation
from evsim.pickling.sets import arrange, arrangement_of


def change(items, draw, most):
    for _ in range(draw.randrange(60)):
        some = [draw.randrange(most) for _ in range(draw.randrange(30))]
        match draw.randrange(12):
            case 0:
                items.update(set(some))
            case 1:
                items.difference_update(some)
            case 2 | 3 if items:
                items.pop()
            case 4 | 5 | 6:
                items.discard(draw.randrange(most))
            case _:
                items.add(draw.randrange(most))
        yield [*items]


@pytest.mark.parametrize("most", [10, 100, 10_000])
def test_a_set_goes_on_as_the_saved_one_does(most):
    for seed in range(200):
        saved = set()
        [*change(saved, random.Random(seed), most)]
        loaded = set(iter(saved))
        if arrangement := arrangement_of(saved):
            arrange(loaded, [*saved], arrangement)
        assert [*loaded] == [*saved]
        futures = ([*change(each, random.Random(-seed), most)] for each in (saved, loaded))
        assert next(futures) == next(futures)


class Person(Agent):
    pass


class Club(Agent):
    members: object = None
    total: int = 0


class Meet(Interaction):
    duration = 1

    def effect(self, club, target, world):
        people = world.agents(Person)
        club.members ^= {people[int(world.random.random() * len(people))] for _ in range(5)}
        club.total += sum(rank * each.id for rank, each in enumerate(club.members))


def test_a_loop_over_a_set_of_agents_resumes_alike(reload):
    def setup(world):
        world.spawn(Club, members=set())
        for _ in range(90):
            world.spawn(Person)

    measures = {"total": lambda world: world.agents(Club)[0].total}
    model = Model([Row(Club, Meet())], setup, None, measures)
    simulation = Simulation(model, seed=1)
    for cut in range(3, 30, 3):
        simulation.run(cut)
        simulation = reload(simulation)
    assert simulation.run(40).series == Simulation(model, seed=1).run(40).series
