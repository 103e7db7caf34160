from math import pi

import pytest
from pytest import approx

from evsim import SKIP, Agent, Box, Model, ModelError, Row, Simulation, Update
from evsim.bodies import LAWS, Body, Environment, Limits, Move, Push
from evsim.minds import Activity, ActivityGraph, GraphAgent
from evsim.scenarios import boxes
from tests.tiny import ENGINES


class Walker(Body):
    idle = None
    done: bool = False


class Crate(Body):
    length = width = 1.0


def once(influence, **parameters):
    """The influence, emitted at an agent's first decision only."""

    def begin(source, target, world):
        source.done = True

    return influence(trigger=lambda s, t, w: not s.done, begin=begin, **parameters)


def walk(influence, *others, space=None, engine="event", at=(1, 5), **fields):
    def setup(world):
        world.spawn(Walker, at, **fields)
        for family, place, own in others:
            world.spawn(family, place, **own)

    row = Row(
        Walker, influence, Crate if isinstance(influence, Push) and others else None, when_busy=SKIP
    )
    simulation = Simulation(Model([row], setup, space or Environment(20, 10)), engine)
    return simulation, *simulation.world.agents(Body)


@pytest.mark.parametrize("left_first", [True, False])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("engine", ["event", "parallel", "naive"])
def test_opposite_pushes_move_the_box_hold_it_and_bring_it_back(left_first, seed, engine):
    simulation = Simulation(boxes.model(left_first=left_first), engine, seed, every=0.25)
    series = simulation.run(4).series
    expected = [min(t, 1, max(3 - t, 0)) for t in series["time"]]
    assert series["offset"] == approx(expected, abs=1e-12)


def test_pushes_are_joint_exactly_while_they_overlap_and_steps_change_that():
    model = boxes.model(delay=0.537)
    assert max(Simulation(model).run(4).series["offset"]) == approx(0.537, abs=1e-12)
    late = Simulation(model, "parallel").run(1).series["offset"][-1]
    assert late == approx(0.537 + 0.15, abs=1e-5)  # Up against the person who has not yet begun.


@pytest.mark.parametrize("engine", ENGINES)
def test_a_position_is_defined_at_every_instant(engine):
    simulation, walker = walk(once(Move, velocity=(1.5, 0.5), turn=1.0, duration=3), engine=engine)
    for time in (0.0123, 0.1, 1.777, 3, 5):
        simulation.run(time)
        moved = min(time, 3)
        assert (walker.x, walker.y, walker.heading) == approx(
            (1 + 1.5 * moved, 5 + moved / 2, moved)
        )


def test_acceleration_follows_the_closed_form_to_within_a_refresh():
    move = once(Move, velocity=(9, 0), duration=4)
    space = Environment(20, 10, refresh=0.01)
    simulation, walker = walk(move, space=space, max_speed=2, max_acceleration=1)
    simulation.run(1)
    assert (walker.speed, walker.x - 1) == approx((1, 0.5), abs=0.011)
    simulation.run(4)
    assert (walker.speed, walker.x - 1) == approx((2, 6), abs=0.021)
    assert walker.feedback.limited and not walker.feedback.blocked
    simulation.run(7)  # With no influence, it brakes.
    assert (walker.speed, walker.x - 1) == approx((0, 8), abs=0.021)


def test_it_turns_to_face_its_way_within_its_limits():
    move = once(Move, velocity=(0, 0.1), duration=9)
    simulation, walker = walk(move, max_turn=1, max_turn_acceleration=2)
    headings = [simulation.run(k / 10) and walker.heading for k in range(1, 40)]
    assert headings[0] == approx(0.02) and max(headings) == approx(pi / 2) == headings[-1]


@pytest.mark.parametrize("speed", [1, 30, 1e4, 1e7])
def test_nothing_is_tunnelled_through_and_the_mind_learns_what_stopped_it(speed):
    thin = Crate, (10, 5), {"length": 0.001, "fixed": True}
    simulation, walker, crate = walk(once(Move, velocity=(speed, 0), duration=12), thin)
    simulation.run(13)
    feedback = walker.feedback
    assert feedback.moved == approx((9 - 0.25 - 0.0005, 0, 0), abs=1e-5)
    assert (feedback.start, feedback.end, feedback.blocked, feedback.obstacle) == (
        0,
        12,
        True,
        crate,
    )


def test_a_fast_body_is_not_stopped_by_what_it_would_miss():
    aside = Crate, (10, 5.76), {"fixed": True}
    simulation, walker, _ = walk(once(Move, velocity=(170, 0), duration=0.1), aside)
    simulation.run(1)
    assert (walker.x, walker.y) == approx((18, 5)) and not walker.feedback.blocked


def test_it_slides_along_a_wall():
    simulation, walker = walk(once(Move, velocity=(1, -1), duration=8))
    simulation.run(8)
    assert (walker.x, walker.y) == approx((9, 0.25), abs=1e-5)
    assert walker.feedback.blocked and walker.feedback.obstacle is None


def test_a_follower_stops_at_the_instant_its_leader_does():
    def setup(world):
        for k in range(12):
            world.spawn(Walker, (1 + k / 2, 5))
        world.at(1.03, lambda world: world.interrupt(world.agents(Walker)[-1]))

    row = Row(Walker, once(Move, velocity=(1, 0), duration=5))
    simulation = Simulation(Model([row], setup, Environment(20, 10)))
    simulation.run(1.07)
    places = [walker.x for walker in simulation.world.agents(Walker)]
    assert places == approx([2.03 + k / 2 for k in range(12)], abs=1e-9)


def test_a_flyer_keeps_between_floor_and_ceiling_and_can_land_on_things():
    space = Environment(20, 10, ceiling=5)
    up, flyer = walk(once(Move, velocity=(0, 0, 70), duration=1), space=space, flies=True)
    up.run(1)
    assert flyer.z == approx(5 - 1.8) and flyer.feedback.blocked
    table = Crate, (1, 5), {"height": 0.7}
    drop = once(Move, velocity=(0, 0, -70), duration=1)
    down, flyer, crate = walk(drop, table, space=space, flies=True, z=3)
    down.run(1)
    assert flyer.z == approx(0.7, abs=1e-5) and flyer.feedback.obstacle is crate
    still, walker = walk(once(Move, velocity=(0, 0, 1), duration=1), space=space)
    still.run(1)
    assert walker.z == 0


def test_laws_are_pluggable():
    def wind(reaction):
        reaction.velocity[[isinstance(body, Crate) for body in reaction.bodies], 1] += 0.5

    move, crate = once(Move, velocity=(4, 0), duration=3), (Crate, (5, 5), {})
    simulation, _, blown = walk(move, crate, space=Environment(20, 10, laws=[wind, *LAWS]))
    simulation.run(6)
    assert blown.y == approx(8)
    simulation, ghost, _ = walk(move, crate, space=Environment(20, 10, laws=[Limits()]))
    simulation.run(3)
    assert ghost.x == approx(13)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda r: setattr(r, "velocity", r.velocity[:, :2]), r"shape \(1, 2\), not \(1, 3\)"),
        (lambda r: r.velocity * 2, "must change the velocity or the turn"),
        (lambda r: r.velocity.fill(float("nan")), "Walker 0 a velocity that is not finite"),
        (lambda r: setattr(r.bodies[0], "max_speed", 1), "A law cannot change a body's max_speed"),
    ],
)
def test_a_faulty_law_stops_the_run_and_the_bodies(law, message):
    move = once(Move, velocity=(1, 0), duration=3)
    simulation, walker = walk(move, space=Environment(20, 10, laws=[law, *LAWS]))
    with pytest.raises(ModelError, match=message):
        simulation.run(2)
    assert walker.x == 1


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("gone", [0, 1])
def test_a_removal_ends_a_push(effects, gone):
    def setup(world):
        pair = world.spawn(Walker, (1, 5)), world.spawn(Crate, (2, 5))
        world.at(1.25, lambda world: world.remove(pair[gone]))

    row = Row(Walker, once(Push, force=(2, 0), duration=5), Crate, when_busy=SKIP)
    simulation = Simulation(Model([row], setup, Environment(20, 10)), effects=effects)
    walker, crate = simulation.world.agents(Body)
    simulation.run(6)
    assert (walker.x, crate.x, walker.feedback.end) == approx((3.5, 4.5, 1.25))


def test_limits_can_change_in_mid_move():
    simulation, walker = walk(once(Move, velocity=(2, 0), duration=3))
    simulation.world.at(1.05, lambda world: setattr(walker, "max_speed", 1))
    simulation.run(3)
    assert walker.x == approx(1 + 2.1 + 1.95)


def test_an_activity_can_be_an_influence():
    class Stroller(Body, GraphAgent):
        pass

    graph = ActivityGraph([Activity("stroll", duration=Move(velocity=(1, 0), duration=2))])
    model = Model(graph.rows(Stroller), lambda w: w.spawn(Stroller, (1, 5)), Environment(20, 10))
    simulation = Simulation(model)
    simulation.run(1.5)
    assert simulation.world.agents(Stroller)[0].x == approx(2.5)


@pytest.mark.parametrize(
    ("velocity", "message"),
    [(3, r"Move.velocity must be \(x, y\)"), ((1, float("inf")), "must be finite")],
)
def test_a_bad_velocity_is_named(velocity, message):
    with pytest.raises(ModelError, match=message):
        walk(once(Move, velocity=velocity, duration=1))[0].run(1)


def test_an_influence_needs_a_body_and_a_body_an_environment():
    with pytest.raises(ModelError, match="Move acts on a Body, and Agent 0 is not one"):
        Simulation(Model([Row(Agent, Move(duration=1))], lambda w: w.spawn(Agent))).run(1)
    with pytest.raises(ModelError, match="Walker needs space=Environment"):
        walk(Move(duration=1), space=Box(9, 9))
    with pytest.raises(ModelError, match="compiled run cannot use bodies"):
        Simulation(boxes.model(), compiled=True)


def test_a_parameter_cannot_change_the_world():
    simulation, _ = walk(Move(velocity=lambda s, t, w: w.remove(s) or (1, 0), duration=1))
    with pytest.raises(ModelError, match=r"Move\.velocity cannot remove"):
        simulation.run(1)


def test_an_update_cannot_be_an_influence():
    with pytest.raises(ModelError, match="Move acts while it lasts"):
        Update(Walker, Move(velocity=(1, 0)))


def test_a_law_cannot_mislead_the_next_about_where_bodies_are():
    space = Environment(20, 10, laws=[lambda reaction: reaction.position.fill(9), *LAWS])
    simulation, walker = walk(Move(velocity=(-50, 0), duration=1), space=space)
    with pytest.raises(ValueError, match="read-only"):
        simulation.run(1)
    assert walker.x == 1


@pytest.mark.parametrize("ceiling", [None, 4])
def test_the_limits_of_a_walker_are_those_in_plan(ceiling):
    space = Environment(20, 10, ceiling=ceiling)
    simulation, walker = walk(Move(velocity=(1, 0, 5), duration=2), space=space, max_speed=1)
    simulation.run(1)
    assert walker.velocity == (1, 0, 0) and not walker.feedback.limited
