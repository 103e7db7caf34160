"""An interaction does the same as an activity or a variation as it does in a row of its own."""

import pytest

from evsim import (
    PARALLEL,
    Agent,
    Interaction,
    Model,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.bodies import Body, Drive, Environment, Junction, Move, Roads, Vehicle
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.minds import (
    Activity,
    ActivityGraph,
    Actor,
    Behaviour,
    Context,
    Go,
    GraphAgent,
    context_rows,
)

ROADS = Roads("MULTILINESTRING ((0 90, 90 90, 180 90), (90 0, 90 90, 90 180))")


def in_a_row(base, interaction):
    return base, [Row(base, interaction)], lambda world, agent: None


def in_a_graph(base, interaction):
    family = type("Doer", (GraphAgent, base), {})
    rows = ActivityGraph([Activity("Work", interaction)]).rows(family)
    return family, rows, lambda world, agent: None


def in_a_context(base, interaction):
    family = type("Doer", (Actor, base), {})
    duty = type("Duty", (Context,), {"rules": [Behaviour("Work", interaction)]})
    return family, context_rows(family, duty), lambda world, a: world.spawn(duty, members=[a])


def start(way, base, interaction, space=None, at=None, junctions=False, **options):
    family, rows, enlist = way(base, interaction)

    def setup(world):
        enlist(world, world.spawn(family, at=at))
        if junctions:
            Junction.spawn_all(world)

    rows += [Junction.row(family)] if junctions else []
    simulation = Simulation(Model(rows, setup, space), trace=True, **options)
    return simulation, simulation.world.agents(family)[0]


class Clerk(Agent):
    admitted: int = 0


class Admit(Interaction):
    def duration(self, source, target, world):
        return 1 + source.admitted

    def effect(self, source, target, world):
        source.admitted += 1


@pytest.mark.parametrize("way", [in_a_graph, in_a_context])
@pytest.mark.parametrize("by_class", [True, False])
def test_the_inner_interaction_and_its_class_name_the_row(way, by_class):
    admit = Admit()
    simulation, clerk = start(way, Clerk, admit)
    world, named = simulation.world, Admit if by_class else admit
    simulation.run(4)
    assert world.ledger.waits(named).started == 3  # At 0, 1 and 3.
    (row,) = world.remove_row(named)
    simulation.run(20)
    assert clerk.admitted == 3
    world.add_row(row)
    simulation.run(26)
    assert clerk.admitted == 4


@pytest.mark.parametrize("way", [in_a_row, in_a_graph, in_a_context])
def test_an_influence_moves_its_body(way):
    simulation, body = start(
        way, Body, Move(velocity=(1, 0), duration=2), Environment(9, 9), (1, 1)
    )
    simulation.run(5)
    assert (body.x, body.y) == pytest.approx((6, 1))


class Car(Vehicle):
    calls: list = []


class Trip(Drive):
    def trigger(self, source, target, world):
        return not source.calls

    def begin(self, source, target, world):
        source.calls.append("begin")

    def effect(self, source, target, world):
        source.calls.append("effect")

    def abandon(self, source, target, world, progress):
        source.calls.append("abandon")


@pytest.mark.parametrize("way", [in_a_row, in_a_graph, in_a_context])
@pytest.mark.parametrize("effects", ["start", "end"])
def test_a_drive_counts_once_across_a_junction(way, effects):
    trip, space = Trip(destination=(130, 88)), Environment(roads=ROADS)
    simulation, car = start(way, Car, trip, space, (50, 88), junctions=True, effects=effects)
    result = simulation.run(30)
    assert result.outcomes["Cross"]["done"] == 1
    assert car.calls == ["begin", "effect"]
    assert car.x == pytest.approx(130, abs=0.5)
    assert car.feedback.arrived and car.feedback.influence == "Trip"


def arrivals(way, engine):
    times = []

    class Journey(Trip):
        def effect(self, source, target, world):
            times.append(world.now)
            world.remove(source)

    family, rows, enlist = way(Car, Journey(destination=(120, 88)))

    def setup(world):
        for junction in Junction.spawn_all(world):
            if len(junction.segments) == 4:
                junction.add_lights(green=10)
        for at in [(60, 88), (50, 88), (92, 60), (92, 50)]:  # No two get a green together.
            enlist(world, world.spawn(family, at=at))

    model = Model([Junction.row(family), *rows], setup, Environment(roads=ROADS))
    Simulation(model, engine, effects="end").run(60)
    return times


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_actors_wait_at_a_junction_as_plain_vehicles_do(engine):
    plain = arrivals(in_a_row, engine)
    assert len(plain) == 4
    assert arrivals(in_a_context, engine) == pytest.approx(plain, abs=0 if engine == "event" else 1)


@pytest.mark.parametrize("way", [in_a_row, in_a_graph, in_a_context])
def test_a_drives_time_limit_is_not_worked_out_again_after_a_junction(way):
    trip = Trip(destination=(170, 88), duration=lambda car, target, world: 1 if world.now else 40)
    simulation, car = start(way, Car, trip, Environment(roads=ROADS), (50, 88), junctions=True)
    simulation.run(25)
    assert car.calls == ["begin", "effect"]


@pytest.mark.parametrize("when", [3, 6, 8])
def test_an_actor_may_change_its_trip_at_any_point_of_a_junction(when, tmp_path):
    class Driver(Actor, Car):
        pass

    class Errand(Context):
        to: tuple = (130, 88)
        rules = [Behaviour("Go", Trip(), destination=lambda car, errand, world: errand.to)]

    class Detour(Trip):
        def trigger(self, source, target, world):
            return "effect" not in source.calls

    class Emergency(Context):
        force = 90
        rules = [Behaviour("Go", Detour(destination=(160, 88)))]

    def setup(world):
        Junction.spawn_all(world)
        world.spawn(Errand, members=[car := world.spawn(Driver, at=(50, 88))])
        world.at(when, lambda world: world.spawn(Emergency, members=[car]))

    rows = [Junction.row(Driver), *context_rows(Driver, Errand, Emergency)]
    simulation = Simulation(Model(rows, setup, Environment(roads=ROADS)))
    simulation.run(6.5)  # It is in the junction.
    save_checkpoint(simulation, tmp_path / "saved")
    simulation = load_checkpoint(tmp_path / "saved")
    assert simulation.run(40).outcomes["Cross"]["done"] == 1
    (car,) = simulation.world.agents(Driver)
    assert car.calls == ["begin", "abandon", "begin", "effect"]
    assert car.x == pytest.approx(160, abs=0.5)


def test_a_drive_waits_for_its_target_if_a_rule_gives_one():
    class Driver(Actor, Car):
        pass

    class Pursuit(Context):
        rules = [Behaviour("Go", Trip(), target=lambda car, pursuit, world: None)]

    def setup(world):
        world.spawn(Pursuit, members=[world.spawn(Driver, at=(50, 88))])

    model = Model(context_rows(Driver, Pursuit), setup, Environment(roads=ROADS))
    assert Simulation(model).run(2).interactions == 0


@pytest.mark.parametrize("way", [in_a_graph, in_a_context])
def test_it_draws_the_same_numbers(way):
    def drawn(way):
        found = []

        def note(source, target, world):
            found.append(world.random.uniform(1, 2))
            return found[-1]

        work = Interaction(name="Work", trigger=note, duration=note, begin=note, effect=note)
        start(way, type("Doer", (Agent,), {}), work)[0].run(9)
        return found

    assert drawn(way) == drawn(in_a_row) and len(set(drawn(way))) > 16


def test_explaining_decisions_leaves_a_graph_its_numbers():
    def trace(watched):
        meet = Interaction(
            occupancy=PARALLEL, duration=1, trigger=lambda s, t, w: w.random.random() < 0.5
        )
        graph = ActivityGraph(
            [
                Activity("Rest", 1, rules=[Go("Meet")]),
                Activity("Meet", meet, target=Clerk, rules=[Go("Rest")]),
            ]
        )
        family = type("Doer", (GraphAgent,), {})
        model = Model(graph.rows(family), lambda w: [w.spawn(family), w.spawn(Clerk)])
        simulation = Simulation(model, trace=True)
        DecisionTracer(simulation._evsim.kernel, lambda agent: watched, lambda told: None)
        return simulation.run(40).trace[:]

    assert trace(True) == trace(False)
