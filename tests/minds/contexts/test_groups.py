import pytest

from evsim import Agent, Model, ModelError, Simulation, Torus, World
from evsim.minds import Behaviour, Context, context_rows
from tests.minds.contexts.town import (
    Ball,
    Choir,
    Crew,
    Dig,
    Job,
    Order,
    Person,
    later,
    timeline,
    town,
)


def crew(world, *skills):
    """Its members have the ids 0, 4, 8, …, each further from where the tasks are."""
    people = [world.spawn(Person, at=(n, 0), skills=each) for n, each in enumerate(skills)]
    return world.spawn(Crew, members=people), people


def test_members_are_under_the_member_context():
    def setup(world):
        choir = world.spawn(Choir, members=[world.spawn(Person)])
        world.at(2, lambda world: choir.discard(choir.members[0]))

    assert timeline(setup) == [("Hum", 0, 2, "interrupted"), ("Think", 0, 2, "interrupted")]


def test_a_group_is_influenced_and_gives_each_task_to_the_nearest_who_is_able():
    def setup(world):
        later(world, 1, Order, crew(world, ["dig"], [], ["dig"], ["dig"])[0])

    assert timeline(setup, owners=True)[1:] == [("Dig", 2, 8, "done", 0), ("Dig", 2, 8, "done", 8)]


def test_tasks_wait_their_turn_strongest_first():
    def setup(world):
        group, _ = crew(world, ["dig"])
        group.assign(world.spawn(Dig, force=40))
        group.assign(world.spawn(Dig, force=60))

    assert timeline(setup) == [("Dig", 0, 6, "done"), ("Dig", 6, 12, "done")]
    simulation = Simulation(town(setup))
    simulation.run(1)
    tasks = simulation.world.agents(Crew)[0].tasks
    assert [(task.force, len(task.members)) for task in tasks] == [(40, 0), (60, 1)]


@pytest.mark.parametrize("how", ["is removed", "leaves", "is taken", "loses the skill"])
def test_a_task_is_handed_on_at_the_instant_that_its_member_drops_out(how):
    def setup(world):
        group, (first, _) = crew(world, ["dig"], ["dig"])
        group.assign(world.spawn(Dig, force=50))
        drop_out = {
            "is removed": lambda world: world.remove(first),
            "leaves": lambda world: group.discard(first),
            "is taken": lambda world: world.spawn(Ball, members=[first], force=51),
            "loses the skill": lambda world: setattr(first, "skills", []),
        }
        world.at(2.5, drop_out[how])

    assert [line for line in timeline(setup, owners=True) if line[0] == "Dig"] == [
        ("Dig", 0, 2.5, "aborted" if how == "is removed" else "interrupted", 0),
        ("Dig", 2.5, 8.5, "done", 4),
    ]


def test_a_task_that_nobody_can_take_waits_for_the_first_who_can():
    def setup(world):
        group, (only,) = crew(world, ["dig"])
        group.assign(world.spawn(Dig, force=50))
        later(world, 1, Ball, only, force=90)

    assert timeline(setup) == [
        ("Dig", 0, 1, "interrupted"),
        ("Kick", 1, 3, "done"),
        ("Dig", 3, 9, "done"),
    ]


def test_a_stronger_task_takes_a_member_from_a_weaker():
    def setup(world):
        group, _ = crew(world, ["dig"])
        group.assign(world.spawn(Dig, force=40))
        world.at(2, lambda world: group.assign(world.spawn(Dig, force=60)))

    assert timeline(setup) == [
        ("Dig", 0, 2, "interrupted"),
        ("Dig", 2, 8, "done"),
        ("Dig", 8, 14, "done"),
    ]


def test_a_group_takes_its_context_and_tasks_with_it():
    def setup(world):
        group, _ = crew(world, ["dig"])
        group.assign(world.spawn(Dig))
        world.at(2, World.remove, group)

    assert timeline(setup) == [("Dig", 0, 2, "interrupted")]
    simulation = Simulation(town(setup))
    simulation.run(3)
    assert simulation.world.count(Context) == 0


class Whistling(Context):
    force = 20
    rules = [Behaviour("Whistle", Job(name="Whistle"))]


class Band(Crew):
    context = Whistling


def shifts():
    rows = context_rows(Person, Crew, Band, Dig, skills=["dig"])
    simulation = Simulation(Model(rows, lambda world: None, Torus(9, 9)), trace=True)
    group, (person,) = crew(simulation.world, ["dig"])
    group.assign(simulation.world.spawn(Dig))
    simulation.run(1)
    return simulation, group, person


def test_members_follow_a_change_of_family_and_keep_their_tasks():
    simulation, group, person = shifts()
    simulation.world.become(group, Band)
    simulation.run(2)
    assert sorted(person.doing) == ["Dig", "Whistle"] and group.members == [person]
    assert [(type(c), c.force) for c in person.contexts][1:] == [(Whistling, 20)]
    simulation.world.become(group, Crew)
    outcomes = simulation.run(7).outcomes
    assert (outcomes["Dig"]["done"], outcomes["Dig"]["interrupted"], person.doing) == (1, 0, [])
    assert simulation.world.count(Whistling) == 0


@pytest.mark.parametrize("lose", [World.remove, lambda world, a: world.become(a, Agent)])
def test_a_group_goes_with_its_member_context(lose):
    simulation, group, person = shifts()
    lose(simulation.world, person.contexts[0])
    assert not group.alive and person.contexts == [] and simulation.world.count(Context) == 0


def test_what_would_change_nothing_is_refused():
    simulation, group, person = shifts()
    with pytest.raises(ModelError, match="Crew.context is the family's"):
        group.context = Whistling
    with pytest.raises(ModelError, match="Person.resources is the family's"):
        person.resources = []
    with pytest.raises(ModelError, match="belongs to a resource"):
        simulation.world.remove_row("Dig", who=person)


def test_a_context_that_becomes_a_group_takes_the_members_that_it_is_given():
    def setup(world):
        world.become(world.spawn(Ball), Crew, members=[world.spawn(Person)])

    world = Simulation(town(setup)).world
    assert world.agents(Crew)[0].members == world.agents(Person) != []
