"""Resources that others hold, changes of family, and less usual ways to write a rule."""

from functools import partial

import pytest

from evsim import EXCLUSIVE, SKIP, Agent, Interaction, Model, Row, Simulation, World
from evsim.minds import Actor, Behaviour, Context, Group, Resource, context_rows
from tests.minds.contexts.town import (
    Arm,
    Ball,
    Crate,
    Crew,
    Dig,
    Go,
    Job,
    Person,
    Phone,
    Ring,
    Walk,
    later,
    timeline,
    town,
)


class Nurse(Agent):
    finished: bool = False


class Visit(Interaction):
    occupancy = EXCLUSIVE
    duration = 2

    def trigger(self, source, target, world):
        return not source.finished

    def effect(self, source, target, world):
        source.finished = True


class Give(Visit):
    occupancy = None

    def effect(self, source, target, world):
        source.finished = True
        world.spawn(Phone, owner=world.agents(Person)[0])


def test_an_actor_decides_when_a_row_lets_go_of_its_resource():
    def setup(world):
        later(world, 1, Crate, world.spawn(Person))
        world.spawn(Nurse)

    found = timeline(setup, Row(Nurse, Visit(), Arm, when_busy=SKIP))
    assert found == [("Visit", 0, 2, "done"), ("Lift", 2, 5, "done")]


def test_a_tool_that_is_given_at_the_start_of_an_interaction_is_used_at_its_end():
    def setup(world):
        world.spawn(Ring, members=[world.spawn(Person)])
        world.spawn(Nurse)

    found = timeline(setup, Row(Nurse, Give()), effects="start")
    assert found == [("Give", 0, 2, "done"), ("Call", 2, 7, "done")]


def test_an_arm_is_used_again_after_a_call_that_outlasts_its_phone():
    def setup(world):
        person = world.spawn(Person)
        world.spawn(Ring, members=[person], force=60)
        world.spawn(Crate, members=[person], force=40)
        world.at(1, World.remove, world.spawn(Phone, owner=person))

    assert timeline(setup, effects="start") == [("Call", 0, 5, "done"), ("Lift", 5, 8, "done")]


def test_a_member_that_becomes_no_subject_leaves():
    def setup(world):
        person = world.spawn(Person)
        world.spawn(Ball, members=[person])
        world.at(1, World.become, person, Crew)

    simulation = Simulation(town(setup))
    assert simulation.run(5).outcomes["Kick"]["interrupted"] == 1
    assert simulation.world.agents(Ball)[0].members == []


def test_an_actor_can_become_a_group_twice():
    world = Simulation(town(lambda world: None)).world
    leader, member = world.spawn(Crew), world.spawn(Person)
    world.become(leader, Person)
    world.become(leader, Crew)
    leader.add(member)
    assert leader.members == [member]


def test_a_task_that_is_made_stronger_is_handed_out_at_once():
    def setup(world):
        person, task = world.spawn(Person, skills=["dig"]), world.spawn(Dig, force=10)
        world.spawn(Go, members=[person], force=30)
        world.spawn(Crew, members=[person]).assign(task)
        world.at(2, lambda world: setattr(task, "force", 40))

    assert timeline(setup)[:2] == [("Walk", 0, 2, "interrupted"), ("Dig", 2, 8, "done")]


def test_the_force_of_a_task_is_asked_only_of_its_subjects():
    class Chore(Dig):
        subjects = Person

        def force(self, agent, distance):
            return agent.sporty

    def setup(world):
        members = [world.spawn(Crew), world.spawn(Person, skills=["dig"])]
        world.spawn(Crew, members=members).assign(world.spawn(Chore))

    assert timeline(setup) == [("Dig", 0, 6, "done")]


def test_a_modality_may_be_a_partial_and_a_mixin_may_bring_the_rules():
    class Whistles:
        rules = [Behaviour("Whistle", Job(name="Whistle"))]

    class Lips(Whistles, Resource):
        pass

    class Tune(Context):
        rules = [Behaviour("Whistle", duration=partial(lambda n, person, tune, world: n, 7))]

    def setup(world):
        world.spawn(Tune, members=[world.spawn(Lips, owner=world.spawn(Person)).owner])

    model = Model(context_rows(Person, Lips, Tune), setup)
    assert [(r.start, r.end) for r in Simulation(model, trace=True).run(9).trace] == [(0, 7)]


@pytest.mark.parametrize("walk", [Walk, "Walk"])
def test_a_variation_names_its_row(walk):
    simulation = Simulation(town(lambda world: world.spawn(Go, members=[world.spawn(Person)])))
    simulation.run(1)
    assert simulation.world.ledger.waits(walk).started == 1
    assert simulation.world.remove_row(walk)


@pytest.mark.parametrize("family", [Context, Group])
def test_an_actor_that_becomes_a_context_or_a_group_may_be_given_members(family):
    def setup(world):
        first, second = world.spawn(Actor), world.spawn(Actor)
        world.become(first, family, members=[second])
        assert first.members == [second] and len(second.contexts) == 1

    Simulation(Model(context_rows(Actor, Group), setup)).run(1)
