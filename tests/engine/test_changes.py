"""Matrices that change, roles, updates and linear fields."""

import pytest

from evsim import (
    SKIP,
    WAIT,
    Agent,
    Linear,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    Update,
    World,
    load_checkpoint,
    save_checkpoint,
)
from tests.tiny import ENGINES, A, B, C, act, later, once, simulate, timeline


class Sub(A):
    extra: list = []


def doers(result, name):
    return [(r.source, r.start) for r in result.trace if r.interaction == name]


def test_a_removed_row_finishes_what_runs_and_cancels_its_waits():
    row = Row(A, act("Use", 4), B, when_busy=WAIT)
    result = simulate([row], B, A, later(1, A), later(2, World.remove_row, row)).run(9)
    assert timeline(result) == [("Use", 1, 0, 4, "done"), ("Use", 2, None, 2, "cancelled")]


@pytest.mark.parametrize("engine", ENGINES)
def test_sleepers_that_gain_a_row_wake_and_the_model_is_unchanged(engine):
    def setup(world):
        world.spawn(A, idle=None), world.spawn(A, idle=5), world.spawn(B)
        world.at(2, World.add_row, Row(Agent, once("New", 9)))

    model = Model([Row(A, act("Never", trigger=lambda s, t, w: False))], setup)
    first, second = (Simulation(model, engine, trace=True).run(8) for _ in range(2))
    assert sorted(doers(first, "New")) == [(0, 2), (1, 5), (2, 2)]
    assert first == second and len(model.matrix) == 1


def test_the_latest_change_that_covers_an_agent_stands():
    row = Row(A, act("Go"))
    world = simulate([row], A, Sub, Sub).world
    a, sub, other = world.agents(A)

    def holders():
        return [agent.id for agent in world.agents(A) if world.rows(agent)]

    assert world.remove_row("Go", Sub) == [row] and holders() == [0]
    world.add_row(row, sub), world.spawn(Sub)
    assert holders() == [0, 1] and world.rows(Sub) == []
    world.remove_row(row, a)
    assert holders() == [1]
    world.add_row(row), world.add_row(row)
    assert holders() == [0, 1, 2, 3] and world.rows(other) == [row]
    assert world.remove_row(row, B) == [] and world.remove_row(type(row.interaction), Agent) == [
        row
    ]
    assert holders() == []


def test_a_change_of_family():
    matrix = [Row(A, act("Work", 3)), Row(B, act("Rest")), Row(C, once("Visit"), B, when_busy=SKIP)]
    turn = later(1, lambda w: w.become(w.agents(A)[0], B))
    simulation = simulate(matrix, lambda w: w.spawn(A, n=7), C, turn, later(0.5, B))
    simulation.run(2)
    world = simulation.world
    assert [(b.id, b.n, type(b)) for b in world.agents(B)] == [(0, 7, B), (2, 0, B)]
    result = simulation.run(4)
    assert timeline(result, "Work") == [("Work", 0, 0, 1, "aborted")] and world.count(A) == 0
    ledger = world.ledger
    assert (ledger.mean_count(A), ledger.mean_count(B)) == (1 / 4, 6.5 / 4)
    assert (ledger.mean_count(A, 0.5, 2), ledger.utilisation(A), ledger.utilisation(A, 0, 2)) == (
        1 / 3,
        1,
        1,
    )
    assert ledger.utilisation(B) == ledger.utilisation(B, 0.1, 4)
    world.become(world.agents(B)[0], Sub, n=1)
    assert vars(world.agents(A)[0]).items() >= {"n": 1}.items() and world.agents(Sub)[0].extra == []


def test_a_change_of_family_is_seen_by_waiters_and_by_the_grid():
    row = Row(A, once("Use", 9), B, within=1, when_busy=WAIT)
    swap = later(2, lambda w: (w.become(w.agents(B)[0], C), w.become(w.agents(C)[1], B)))
    trace = simulate([row], B, C, A, later(1, A), swap, space=Torus(9, 9)).run(3).trace
    assert (trace[1].targets, trace[1].start) == ((1,), 2)


def test_a_changed_matrix_survives_a_checkpoint(tmp_path):
    simulation = simulate([Row(A, act("Old"))], A, A, B)
    world = simulation.world
    world.remove_row("Old", world.agents(A)[0]), world.add_row(Row(B, act("New")))
    simulation.run(1.5)
    save_checkpoint(simulation, tmp_path / "c")
    loaded = load_checkpoint(tmp_path / "c")
    assert loaded.run(4) == simulation.run(4) and {s for s, _ in doers(loaded.result(), "Old")} == {
        1
    }
    assert len(loaded.world.remove_row("New")) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w.remove_row("Goo"), "Did you mean 'Go'"),
        (lambda w: w.add_row(Row(A, act("X")), w.agents(B)[0]), "B 1, which is no A"),
        (lambda w: w.add_row(Row(A, act("X"), B, within=1, when_busy=SKIP)), "has no space"),
        (lambda w: w.add_row(act("X")), "takes a Row"),
        (lambda w: w.remove_row(Row(A, act("Go"))), "has A: Go, but as another object"),
        (lambda w: Update(A, lambda world, agent: None), r"must take \(agent, world\)"),
        (lambda w: Linear(1, 1, rises_to={2: lambda a, world: 0}), r"must take \(world, agent\)"),
        (lambda w: w.spawn(type("Cub", (Animal,), {"energy": 5})), "Cub.energy hides a Linear"),
        (lambda w: w.spawn(type("Twin", (Animal,), {"food": Animal.energy})), "of its own"),
        (lambda w: w.become(w.agents(A)[0], B, m=1), "no field 'm'"),
        (lambda w: w.become(w.agents(A)[0], int), "must be a family"),
        (lambda w: w.set_rate(w.agents(A)[0], "n", 1), "no Linear field 'n'"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(ModelError, match=message):
        change(simulate([Row(A, act("Go"))], A, B).world)


def updated(updates, *start, matrix=(), **options):
    def setup(world):
        for item in start:
            world.spawn(item) if isinstance(item, type) else item(world)

    measures = {"n": lambda world: [a.n for a in world.agents(A)]}
    return Simulation(Model(matrix, setup, None, measures, updates=updates), trace=True, **options)


def add(amount):
    return lambda agent, *_: setattr(agent, "n", agent.n + amount)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_update_reaches_busy_agents_at_its_own_rate_and_holds_nobody(engine):
    simulation = updated(
        [Update(A, add(1), every=0.25)], A, matrix=[Row(A, act("Long", 99))], engine=engine
    )
    result = simulation.run(10)
    assert result.series["n"][-1] == [40 if engine == "event" else 37] and len(result.trace) == 1


def test_updates_go_by_priority_until_an_exclusive_one_or_death():
    updates = [
        Update(A, add(100), priority=0),
        Update(A, act("Stop", trigger=lambda s, t, w: s.n == 102), priority=1),
        Update(A, add(1), priority=3),
        Update(Sub, lambda a, w: w.remove(a), priority=2),
    ]
    simulation = updated(updates, A, Sub)
    doomed = simulation.world.agents(Sub)[0]
    assert simulation.run(3).series["n"][1:] == [[101], [102], [203]] and doomed.n == 1


def test_updates_visit_agents_in_a_fair_order_and_can_be_added_and_removed():
    order = []
    update = Update(A, lambda a, w: order.append((w.now, a.id)), every=2)
    updated([], A, A, later(3, World.add_row, update), later(803, World.remove_row, update)).run(
        900
    )
    assert (order[0][0], order[-1][0], len(order)) == (4, 802, 800)
    assert 160 < sum(id for _, id in order[::2]) < 240


def test_an_error_in_an_update_names_it():
    def ageing(agent, world):
        raise ModelError("No.")

    with pytest.raises(ModelError, match="in the update ageing of A 0 at time 0"):
        updated([Update(A, ageing)], A).run(1)


def note(name):
    return lambda world, agent: agent.log.append((name, world.now, agent.energy))


class Animal(Agent):
    log: list = []
    energy = Linear(
        1.0,
        -0.3,
        high=2,
        falls_to={0.4: note("hungry"), 0: note("empty")},
        rises_to={2: note("full")},
    )


def animal(*events, until=20, **options):
    made = []
    timers = [later(time, lambda w, f: f(w, made[0]), change) for time, change in events]
    result = simulate([], lambda w: made.append(w.spawn(Animal)), *timers, **options).run(until)
    assert not result.trace
    return made[0]


def give(value):
    return lambda world, agent: setattr(agent, "energy", value)


def test_a_threshold_is_met_at_the_exact_crossing():
    assert animal().log == [("hungry", 2, 0.4), ("empty", 10 / 3, 0)]
    assert animal(until=1.5).energy == pytest.approx(0.55)


def test_in_steps_it_is_met_at_the_next_step():
    log = animal(engine="parallel", step=4).log
    assert log == [("hungry", 4, pytest.approx(-0.2)), ("empty", 4, pytest.approx(-0.2))]


def test_assignments_and_rates_move_the_crossing():
    assert animal((1, give(0.7)), (1.5, give(1.0)), until=4).log == [("hungry", 3.5, 0.4)]
    assert animal((1, give(-5))).log == [("hungry", 1, -5), ("empty", 1, -5)]
    assert animal((1, give(-5)), (1, give(1)), until=2).log == []
    rising = animal((3, lambda w, a: w.set_rate(a, "energy", 0.5)), (9, give(0.3)), until=10)
    assert rising.log == [("hungry", 2, 0.4), ("full", 6.8, 2), ("hungry", 9, 0.3)]


def test_removal_and_a_change_of_family_stop_the_field():
    for change in (World.remove, lambda w, a: w.become(a, A)):
        stopped = animal((1, change))
        assert stopped.log == [] and stopped.energy == pytest.approx(0.7)


def test_a_linear_field_is_an_ordinary_field_otherwise():
    simulation = simulate(
        [], lambda w: w.spawn(Animal, energy=0), lambda w: w.spawn(Animal, energy=9)
    )
    simulation.run(1)
    assert simulation.world.values(Animal, "energy").tolist() == pytest.approx([-0.3, 1.7])
    assert [len(a.log) for a in simulation.world.agents(Animal)] == [2, 1]
    with pytest.raises(ModelError, match="Animal.energy must be a number"):
        simulation.world.spawn(Animal, energy=None)


def test_a_refused_change_of_family_changes_nothing():
    class Husk(Agent):
        energy: float | None = None

    world = simulate([], Husk).world
    (husk,) = world.agents(Husk)
    for fields in ({}, {"energy": "full"}):
        with pytest.raises(ModelError, match="energy must be a number"):
            world.become(husk, Animal, **fields)
        assert type(husk) is Husk and world.agents(Husk) == [husk] and not world.count(Animal)


def test_an_error_at_a_crossing_names_the_agent_and_the_field():
    class Lamp(Agent):
        oil = Linear(2, -1, falls_to={0.5: lambda world, lamp: 1 / 0})

    with pytest.raises(ZeroDivisionError, match="when the oil of Lamp 0 fell to 0.5"):
        simulate([], Lamp).run(3)


def test_only_what_was_taken_is_given_back():
    row, update = Row(A, act("Go")), Update(A, act("Age"))
    world = simulate([row], A, A).world
    first, second = world.agents(A)
    world.add_row(update)
    assert [world.remove_row("Age") for _ in range(2)] == [[update], []]
    assert [world.remove_row("Go", Sub) for _ in range(2)] == [[row], []]
    assert [world.remove_row("Go") for _ in range(2)] == [[row], []]
    world.add_row(row, first)
    assert [world.remove_row("Go", who) for who in (second, None, first)] == [[], [row], []]


def test_a_row_taken_from_everybody_does_not_come_back_with_a_role():
    row = Row(A, act("Go"))
    world = simulate([], A).world
    (agent,) = world.agents(A)
    world.add_row(row, agent)
    world.become(agent, Sub)
    assert world.rows(agent) == [row]
    world.become(agent, B)
    world.remove_row(row)
    world.become(agent, A)
    assert world.rows(agent) == []


def test_removing_what_is_absent_is_as_harmless_after_a_checkpoint(tmp_path):
    class Own(Agent):
        pass

    late, update = Row(Own, act("Late")), Update(Own, act("Age"))

    def clear(world):
        for wanted in (late, update, "Age"):
            world.remove_row(wanted)

    model = Model([], lambda w: (w.spawn(Own), w.every(1, clear)), updates=[update])
    simulation = Simulation(model)
    simulation.run(2)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    assert load_checkpoint(tmp_path / "run.ckpt").run(5) == simulation.run(5)


EARLY, LATER = Row(A, act("Early", 1.3)), {"row": Row(A, act("Later", 0.7))}
TICKING = [Update(A, act("Tick", effect=lambda s, t, w: setattr(s, "n", s.n + 1)))]


def flip(world):
    for period, row in ((4, EARLY), (6, LATER["row"]), (8, TICKING[0])):
        (world.add_row if world.now % period else world.remove_row)(row)


def test_rows_that_an_imported_module_keeps_are_the_same_after_a_checkpoint(tmp_path):
    measures = {"n": lambda world: world.agents(A)[0].n}
    simulation = simulate([EARLY], A, A, lambda world: world.every(2, flip), measures=measures)
    simulation.run(5)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    loaded = load_checkpoint(tmp_path / "run.ckpt")
    assert loaded.run(23) == simulation.run(23)
    assert [row.interaction.name for row in loaded.world.rows(A)] == ["Early", "Later"]
    loaded.world.remove_row(EARLY)
    assert [row.interaction.name for row in loaded.world.rows(A)] == ["Later"]


def test_a_fork_leaves_such_a_row_as_it_is(tmp_path):
    simulation = Simulation(model := Model([EARLY], lambda world: world.spawn(A)), trace=True)
    simulation.run(1)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    slower = Model([Row(A, act("Early", 5), priority=2)], model.setup)
    fork = load_checkpoint(tmp_path / "run.ckpt", model=slower)
    assert [record.end for record in fork.run(7).trace] == [1.3, 6.3, None]
    assert (EARLY.priority, EARLY.interaction.duration) == (0, 1.3)


class Other(Agent):
    pass


class Kind(A):
    pass


def turn(family, to):
    return lambda world: world.become(world.agents(family)[0], to)


@pytest.mark.parametrize("occupancy", ["exclusive", "parallel"])
@pytest.mark.parametrize(
    ("who", "to", "effects", "ending"),
    [
        (A, Other, "end", (2, "aborted")),
        (B, Other, "end", (2, "aborted")),
        (A, Kind, "end", (5, "done")),
        (A, Other, "start", (5, "done")),
    ],
)
def test_become_aborts_what_no_longer_fits_and_is_still_to_take_effect(
    who, to, effects, ending, occupancy
):
    progress = []
    long = once("Long", 5, occupancy=occupancy, abandon=lambda s, t, w, p: progress.append(p))
    result = simulate(
        [Row(A, long, B, when_busy=SKIP)], A, B, later(2, turn(who, to)), effects=effects
    ).run(9)
    assert timeline(result) == [("Long", 0, 0, *ending)]
    assert progress == [0.4] * (ending[1] == "aborted")


def test_become_aborts_a_row_with_several_targets_and_frees_the_others():
    rows = [
        Row(A, once("Meet", 5), B, priority=1, count=2, when_busy=SKIP),
        Row(B, once("Go", 1, at=1)),
    ]
    result = simulate(rows, A, B, B, later(2, turn(B, Other))).run(9)
    assert timeline(result) == [("Meet", 0, 0, 2, "aborted"), ("Go", 2, 2, 3, "done")]


@pytest.mark.parametrize("method", ["begin", "effect"])
def test_become_in_an_interactions_own_code_does_not_abort_it(method):
    change = once("Change", 5, **{method: lambda s, t, w: (w.become(s, Other), w.become(t, Other))})
    assert timeline(simulate([Row(A, change, B, when_busy=SKIP)], A, B).run(9)) == [
        ("Change", 0, 0, 5, "done")
    ]


def test_become_ends_no_kept_hold():
    changes = later(2, turn(A, Other)), later(3, turn(B, Other))
    result = simulate([Row(A, once("Take", keeps=True), B, when_busy=SKIP)], A, B, *changes).run(9)
    assert [record.outcome for record in result.trace] == ["done", "open"]
