"""A task that waits must not make a group's cost quadratic, and must still be taken up."""

import pytest

from evsim import Interaction, Model, Simulation
from evsim.minds import Actor, Behaviour, Context, Group, Resource, context_rows
from tests.counting import calls_made


class Do(Interaction):
    def duration(self, source, target, world):
        return world.random.uniform(0.5, 1.5)


class Hands(Resource):
    pass


class Worker(Actor):
    resources = [Hands]


class Shift(Context):
    force = 10
    rules = [Behaviour("Work", Do(name="Work"), needs=[Hands])]


class Repair(Context):
    rules = [Behaviour("Weld", Do(name="Weld"), needs=[Hands], skill="welding")]


class Team(Group):
    context = Shift


def team_of(size):
    def setup(world):
        team = world.spawn(Team, members=[world.spawn(Worker) for _ in range(size)])
        team.assign(world.spawn(Repair))

    return Simulation(Model(context_rows(Worker, Repair, Team, skills=["welding"]), setup))


def test_a_task_for_which_nobody_has_the_skill_costs_little():
    assert calls_made(team_of(40).run, 3) < 7 * calls_made(team_of(8).run, 3)


@pytest.mark.parametrize("joins", [False, True])
def test_it_is_taken_up_once_a_member_has_the_skill(joins):
    simulation = team_of(4)
    world = simulation.world
    welder = world.spawn(Worker, skills=["welding"]) if joins else world.agents(Worker)[2]
    simulation.run(2)
    assert world.agents(Repair)[0].members == []
    if joins:
        world.agents(Team)[0].add(welder)
    else:
        welder.skills = ["welding"]
    simulation.run(4)
    assert world.agents(Repair)[0].members == [welder]
