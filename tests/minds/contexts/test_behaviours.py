import pytest

from evsim import (
    EXCLUSIVE,
    SKIP,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    World,
)
from evsim.minds import Actor, Behaviour, Context, Resource, context_rows
from tests.minds.contexts.town import (
    Arm,
    Bag,
    Ball,
    Crate,
    Go,
    Greet,
    Ice,
    Idea,
    Injury,
    Job,
    Kit,
    Legs,
    Person,
    Phone,
    Ring,
    Victim,
    later,
    timeline,
    town,
)


def one(*contexts, **fields):
    """A setup with one person, who has a phone. Each context is (time, family, force, fields)."""

    def setup(world):
        person = world.spawn(Person, **fields)
        world.spawn(Phone, owner=person)
        for time, family, force, *more in contexts:
            later(world, time, family, person, force=force, **dict(*more))

    return setup


@pytest.mark.parametrize(("sporty", "variation", "end"), [(79, "Walk", 12), (80, "Run", 6)])
def test_legs_and_an_evening_combine(sporty, variation, end):
    assert timeline(one((2, Go, 30), sporty=sporty)) == [(variation, 2, end, "done")]


def test_neither_legs_nor_an_evening_moves_anybody_alone():
    def legless(world):
        world.spawn(Go, members=[world.spawn(Person)])
        world.remove(world.agents(Legs)[0])

    assert timeline(one()) == timeline(legless) == timeline(one((0, Ice, 90))) == []


def test_a_force_of_zero_offers_nothing():
    assert timeline(one((0, Go, 0))) == []


def test_it_walks_and_phones_at_once():
    assert timeline(one((0, Go, 30), (0, Ring, 20))) == [
        ("Call", 0, 5, "done"),
        ("Walk", 0, 10, "done"),
    ]


def test_it_never_phones_without_a_free_arm():
    assert timeline(one((0, Crate, 60), (0, Ring, 20))) == [
        ("Lift", 0, 3, "done"),
        ("Call", 3, 8, "done"),
    ]


def test_either_arm_will_do_and_the_weakest_gives_way():
    assert timeline(one((0, Bag, 20), (1, Greet, 30), (2, Ring, 40))) == [
        ("Hold", 0, 2, "interrupted"),
        ("Wave", 1, 6, "done"),
        ("Call", 2, 7, "done"),
        ("Hold", 6, 14, "done"),
    ]


def test_nothing_is_cut_for_a_behaviour_that_cannot_have_all_it_needs():
    assert timeline(one((0, Bag, 20), (0, Ring, 90), (1, Crate, 50))) == [
        ("Call", 0, 5, "done"),
        ("Hold", 0, 5, "interrupted"),
        ("Lift", 5, 8, "done"),
        ("Hold", 8, 16, "done"),
    ]


KICKED = [("Walk", 0, 2.5, "interrupted"), ("Kick", 2.5, 4.5, "done"), ("Walk", 4.5, 14.5, "done")]


@pytest.mark.parametrize(
    "how", ["appears", "gains a member", "grows stronger", "agent moves", "zone moves", "follows"]
)
def test_a_stronger_context_takes_the_legs_at_the_instant_it_applies(how):
    def setup(world):
        person, dog = world.spawn(Person, at=(10, 10)), world.spawn(Victim, at=(50, 50))
        world.spawn(Go, members=[person], force=30)
        if how == "appears":
            later(world, 2.5, Ball, at=(13, 14), radius=5, force=31)
        elif how == "gains a member":
            world.at(2.5, lambda world, ball: ball.add(person), world.spawn(Ball, force=31))
        elif how == "grows stronger":
            ball = world.spawn(Ball, members=[person], force=29)
            world.at(2.5, lambda world: setattr(ball, "force", 31))
        else:
            ball = world.spawn(Ball, at=dog, radius=5, follows=dog if how == "follows" else None)
            mover = {"agent moves": person, "zone moves": ball, "follows": dog}[how]
            world.at(2.5, World.move, mover, *((47, 46) if mover is person else (13, 14)))

    assert timeline(setup) == KICKED


def test_an_interrupted_variation_is_told_its_progress():
    simulation = Simulation(town(one((0, Go, 30), (2.5, Ball, 31))))
    simulation.run(3)
    (person,) = simulation.world.agents(Person)
    assert (person.given_up, person.doing) == ([("home", 0.25)], ["Kick"])


def test_equal_forces_do_not_interrupt_each_other():
    assert timeline(one((0, Go, 30), (2, Ball, 30))) == [
        ("Walk", 0, 10, "done"),
        ("Kick", 10, 12, "done"),
    ]


def test_the_rules_of_one_context_go_in_their_order():
    class Match(Context):
        rules = [Behaviour("Move", destination="pitch"), *Ball.rules]

    model = Model(context_rows(Person, Match), lambda w: w.spawn(Match, members=[w.spawn(Person)]))
    trace = Simulation(model, trace=True).run(20).trace
    assert [(r.interaction, r.start) for r in trace] == [("Walk", 0), ("Kick", 10)]


def test_a_draw_settles_equal_forces():
    model = town(one((0, Go, 30), (0, Ball, 30)))
    firsts = [Simulation(model, seed=s, trace=True).run(1).trace[0].interaction for s in range(60)]
    assert 15 < firsts.count("Walk") < 45


def test_the_force_may_depend_on_distance():
    def setup(world):
        person = world.spawn(Person, at=(18, 10))
        world.spawn(Go, members=[person], force=30)
        world.spawn(Ball, at=(10, 10), radius=9, force=lambda agent, distance: 100 - 10 * distance)
        world.at(1, World.move, person, 17, 10)
        world.at(2.5, World.move, person, 16.9, 10)

    assert timeline(setup) == KICKED


def test_a_force_that_drifts_is_looked_at_when_the_actor_next_decides():
    def setup(world):
        person = world.spawn(Person, idle=1.25)
        world.spawn(Go, members=[person], force=60)
        world.spawn(Context, members=[person], force=100, pulls={"fear": 100})
        # The fear passes 60 at 2 ln 2 = 1.39.
        world.spawn(Ball, members=[person], force=lambda agent, distance: agent.fear)

    assert timeline(setup, until=15) == KICKED


def test_the_strongest_context_gives_a_modality():
    assert timeline(one((0, Go, 30), (3, Go, 50, {"to": "exit"}))) == [
        ("Walk", 0, 3, "interrupted"),
        ("Walk", 3, 13, "done"),
    ]


def test_a_combination_has_the_force_of_its_strongest_context():
    contexts = (0, Go, 10), (0, Ice, 90), (1, Ball, 50), (3, Go, 20, {"to": "exit"})
    assert timeline(one(*contexts)) == [
        ("Walk", 0, 3, "interrupted"),
        ("Walk", 3, 23, "done"),
        ("Kick", 23, 25, "done"),
    ]


def test_a_weaker_context_does_not_restart_a_behaviour():
    assert timeline(one((0, Go, 30), (2, Ice, 10))) == [("Walk", 0, 10, "done")]


def test_a_behaviour_stops_when_its_context_goes_unless_its_effect_has_run():
    def setup(world):
        world.at(3, World.remove, world.spawn(Go, members=[world.spawn(Person)]))

    assert timeline(setup) == [("Walk", 0, 3, "interrupted")]
    assert timeline(setup, effects="start") == [("Walk", 0, 10, "done")]


def test_a_behaviour_stops_when_a_premise_fails():
    def setup(world):
        person = world.spawn(Person)
        world.spawn(Go, members=[person])
        world.at(3, lambda world: setattr(person, "sporty", 100))

    # With no idle time, nothing makes it notice that Sporty has fallen back during the run.
    assert timeline(setup) == [("Walk", 0, 3, "interrupted"), ("Run", 3, 7, "done")]


def test_behaviours_with_no_resource_run_beside_all_others():
    assert timeline(one((0, Idea, 10), (0, Go, 90))) == [
        ("Hum", 0, 5, "done"),
        ("Think", 0, 5, "done"),
        ("Walk", 0, 10, "done"),
    ]


def helpers(world, number, victims, skills=("aid",)):
    people = [world.spawn(Person, skills=skills) for _ in range(number)]
    for person in people:
        world.spawn(Kit, owner=person)
    for place in range(victims):
        world.spawn(Injury, members=people, victim=world.spawn(Victim), force=60 - place)
    return people


def test_a_skill_gates_a_rule():
    def setup(world):
        (person,) = helpers(world, 1, 1, skills=[])
        world.at(4, lambda world: setattr(person, "skills", ["aid"]))

    assert timeline(setup) == [("Heal", 4, 7, "done")]


def test_a_target_is_held_so_the_second_helper_takes_the_next():
    assert timeline(lambda world: helpers(world, 2, 1)) == [("Heal", 0, 3, "done")]
    assert timeline(lambda world: helpers(world, 2, 2)) == [("Heal", 0, 3, "done")] * 2
    record = Simulation(town(lambda world: helpers(world, 1, 1)), trace=True).run(5).trace[0]
    assert (record.source, record.targets) == (4, (2, 5))  # The kit; an arm and the victim.


def test_resources_and_zones_follow_the_life_of_their_agent():
    def setup(world):
        one((0, Go, 30), (0, Ring, 30))(world)
        (person,) = world.agents(Person)
        world.spawn(Ball, radius=5, follows=person)
        world.at(2, World.remove, person)

    assert timeline(setup) == [("Call", 0, 2, "aborted"), ("Walk", 0, 2, "aborted")]
    simulation = Simulation(town(setup))
    names = [repr(part) for part in simulation.world.agents(Resource)]
    assert names == [f"{name} of Person 0" for name in ("legs", "arm 1", "arm 2", "phone")]
    simulation.run(3)
    assert simulation.world.count(Resource) == simulation.world.count(Ball) == 0
    assert simulation.world.agents(Go)[0].members == []


def test_the_other_arm_takes_over_from_one_that_is_lost():
    def setup(world):
        one((0, Ring, 30))(world)
        world.at(2, World.remove, world.agents(Arm)[0])

    assert timeline(setup) == [("Call", 0, 2, "aborted"), ("Call", 2, 7, "done")]


def test_an_agent_may_become_an_actor_and_cease_to_be_one():
    def setup(world):
        agent = world.spawn(Victim)
        world.spawn(Go, radius=3)
        world.at(1, World.become, agent, Person)
        world.at(4, World.become, agent, Victim)

    assert timeline(setup) == [("Walk", 1, 4, "aborted")]


def test_an_actor_that_a_matrix_row_holds_chooses_when_it_comes_free():
    class Question(Interaction):
        occupancy = EXCLUSIVE
        duration = 2

        def trigger(self, source, target, world):
            return world.now == 1

    def setup(world):
        one((0, Go, 30), (2, Ball, 90))(world)
        world.spawn(Victim)

    assert timeline(setup, Row(Victim, Question(), Person, when_busy=SKIP), until=20) == [
        ("Walk", 0, 3, "interrupted"),
        ("Question", 1, 3, "done"),
        ("Kick", 3, 5, "done"),
        ("Walk", 5, 15, "done"),
    ]


def test_a_removed_row_leaves_the_resource_to_the_next_behaviour():
    def setup(world):
        one((0, Go, 30), (0, Ball, 90))(world)
        world.remove_row("Kick")

    assert timeline(setup) == [("Walk", 0, 10, "done")]


def test_a_target_that_has_lost_the_row_leaves_it_to_the_next():
    class Pin(Agent):
        pass

    class Bowling(Context):
        rules = [
            Behaviour("Bowl", Job(name="Bowl", duration=2, occupancy=EXCLUSIVE), needs=[Arm]),
            Behaviour("Bowl", target=lambda person, context, world: world.agents(Pin)[0]),
            Behaviour("Bowl", target=lambda person, context, world: world.agents(Pin)[1]),
        ]

    world = (simulation := Simulation(Model(context_rows(Person, Bowling), id), trace=True)).world
    first, second = world.spawn(Pin), world.spawn(Pin)
    world.spawn(Bowling, members=[world.spawn(Person)])
    assert world.remove_row("Bowl", first)
    assert {record.targets for record in simulation.run(9).trace} == {(second.id,)}


def test_a_random_prerequisite_is_refused():
    coin = Job(name="Toss", prerequisite=lambda s, t, world: world.random.random() < 0.5)

    class Game(Context):
        rules = [Behaviour("Toss", coin)]

    model = Model(context_rows(Person, Game), lambda w: w.spawn(Game, members=[w.spawn(Person)]))
    with pytest.raises(ModelError, match="variation's trigger"):
        Simulation(model, effects="start").run(9)


def test_a_behaviour_that_undoes_its_own_context_does_not_loop():
    class Fidget(Interaction):
        duration = 5

        def begin(self, source, target, world):
            world.agents(Itch)[0].discard(source)

        def abandon(self, source, target, world, progress):
            world.agents(Itch)[0].add(source)

    class Itch(Context):
        rules = [Behaviour("Fidget", Fidget())]

    model = Model(context_rows(Actor, Itch), lambda w: w.spawn(Itch, members=[w.spawn(Actor)]))
    trace = Simulation(model, trace=True).run(2).trace
    assert [(r.start, r.end) for r in trace] == [(0, 0), (1, 1)]


def test_an_endless_behaviour_of_no_duration_is_named(monkeypatch):
    class Blink(Interaction):
        duration = 0

    class Dust(Context):
        rules = [Behaviour("Blink", Blink())]

    monkeypatch.setattr("evsim.engine.time.clock.MOST_DEEP_EVENTS", 2000)
    model = Model(context_rows(Actor, Dust), lambda w: w.spawn(Dust, members=[w.spawn(Actor)]))
    with pytest.raises(ModelError, match="does not advance.*Blink"):
        Simulation(model).run(1)


@pytest.mark.parametrize("seed", range(4))
def test_zones_agree_with_brute_force_as_everything_moves(seed):
    def stir(world):
        draw, everybody = world.random, world.agents(Agent)
        agent = draw.choice([a for a in everybody if getattr(a, "follows", None) is None])
        world.move(agent, draw.uniform(0, 30), draw.uniform(0, 20))
        draw.choice(world.agents(Context)).radius = draw.choice([0, 0.7, 3, 8, 40])
        for actor in world.agents(Actor):
            zones = [z for z in world.agents(Context) if z.follows is not actor]
            assert actor.contexts == [z for z in zones if world.distance(z, actor) <= z.radius]
            assert all((actor in zone.members) == (zone in actor.contexts) for zone in zones)

    def setup(world):
        actors = [world.spawn(Actor, at=(2 * n, n)) for n in range(12)]
        for n in range(6):
            world.spawn(Context, at=(5 * n, 3), radius=n, follows=actors[n] if n % 2 else None)
        world.every(0.1, stir)

    Simulation(Model(context_rows(Actor), setup, Torus(30, 20)), seed=seed).run(15)


def test_a_tool_may_need_a_tool():
    class Headset(Resource):
        needs = [Phone]
        rules = [Behaviour("Chat", Job(name="Chat"))]

    class Friend(Context):
        rules = [Behaviour("Chat")]

    def setup(world):
        person = world.spawn(Person)
        world.spawn(Headset, owner=person)
        world.spawn(Friend, members=[person])
        world.at(2, lambda world: world.spawn(Phone, owner=person))

    model = Model(context_rows(Person, Phone, Headset, Friend), setup)
    (record,) = Simulation(model, trace=True).run(10).trace
    assert (record.start, record.end, record.source, record.targets) == (2, 7, 4, (2, 6))
