import pickle
from collections import Counter

import pytest

from evsim import (
    PARALLEL,
    QUEUE,
    RESTART,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    explain,
    load_checkpoint,
    save_checkpoint,
)
from evsim.service import (
    Arrivals,
    Breakdowns,
    Do,
    Exponential,
    GoTo,
    If,
    Leave,
    OneOf,
    Pathway,
    Release,
    Roster,
    Step,
)
from tests.tiny import ENGINES, HOLDING, later, needs_source, on_first, simulate


class Job(Agent):
    idle = 7.7  # Any idle time would show.
    n: int = 0


class Rush(Agent):
    pass


class Special(Job):
    pass


class Saw(Agent):
    pass


class Drill(Agent):
    skilled: bool = False


class Slot(Agent):
    pass


def run(parts, *start, rows=(), until=100, **options):
    simulation = simulate([*Pathway(parts).rows(Job), *rows], *start, **options)
    simulation.run(until)
    return simulation


def spans(simulation, name=None):
    records = [r for r in simulation.result().trace if r.occupancy not in ("kept", "off duty")]
    return [
        (r.start, r.end) if name else (r.interaction, r.start, r.end)
        for r in records
        if name in (None, r.interaction)
    ]


def holds(simulation):
    return [(r.start, r.end) for r in simulation.result().trace if r.occupancy == "kept"]


def time_in_system(simulation, family=Job):
    return pytest.approx(simulation.world.ledger.mean_count(family) * simulation.world.now)


def count(job, world):
    job.n += 1


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("engine", ENGINES)
def test_steps_follow_with_no_gap_and_the_agent_leaves_as_the_last_ends(engine, effects):
    parts = [Do(count), Step("Cut", 2, Saw), If(lambda job, world: True, Step("Cool", 3))]
    simulation = run(parts, Saw, later(1, Job), until=6, engine=engine, effects=effects)
    assert spans(simulation) == [("Cut", 1, 3), ("Cool", 3, 6)]
    assert simulation.world.count(Job) == 0 and time_in_system(simulation) == 5


@pytest.mark.parametrize("engine", HOLDING)
def test_a_full_buffer_blocks_the_machine_before_it(engine):
    parts = [
        Step("Cut", 1, Saw, keeps=True),
        Step("Put", 1, Slot, keeps=True, releases=Saw),
        Step("Bore", 5, Drill, releases=Slot),
    ]
    simulation = run(parts, Saw, Slot, Drill, *[Job] * 4, engine=engine)
    assert spans(simulation, "Cut") == [(0, 1), (1, 2), (2, 3), (7, 8)]
    assert spans(simulation, "Put") == [(1, 2), (2, 3), (7, 8), (12, 13)]
    assert spans(simulation, "Bore") == [(2, 7), (7, 12), (12, 17), (17, 22)]


def test_a_step_keeps_only_the_families_that_it_names():
    parts = [Step("Both", 2, (Saw, Drill), keeps=Saw), Step("Cool", 3), Release(Saw), Step("Go", 9)]
    ledger = run(parts, Saw, Drill, Job).world.ledger
    assert (ledger.utilisation(Saw), ledger.utilisation(Drill)) == (0.05, 0.02)


def become(family):
    return lambda world: world.become(world.agents(Job)[0], family)


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize(
    ("rest", "event"),
    [
        ([Step("Cool", 3)], None),
        ([Step("Cool", 3), Leave(become=Rush)], None),
        ([Step("Cool", 3), Leave(become=Special)], None),
        ([Step("Cool", 3), Do(lambda job, world: world.become(job, Rush)), Step("No", 9)], None),
        ([Step("Bore", 1, Drill, patience=3)], None),
        ([Step("Bore", 1, Drill)], on_first(Job, "remove")),
        ([Step("Bore", 1, Drill)], become(Rush)),
        ([Step("Cool", 9)], become(Rush)),
        ([Step("Cool", 9, if_interrupted=Leave())], on_first(Job, "interrupt")),
        ([Step("Bore", 1, Drill)], lambda w: [w.remove_row(name) for name in ("Cut", "Bore")]),
    ],
)
def test_what_is_kept_is_released_on_every_way_out(rest, event, effects):
    events = [later(4, event)] if event else []
    simulation = run([Step("Cut", 1, Saw, keeps=True), *rest], Saw, Job, *events, effects=effects)
    assert holds(simulation) == [(1, 4)] and len(spans(simulation, "Cut")) == 1


@pytest.mark.parametrize("effects", ["start", "end"])
def test_a_step_that_changes_the_family_keeps_nothing(effects):
    step = Step("Cut", 2, Saw, keeps=True, effect=lambda s, t, w: w.become(s, Rush))
    simulation = run([step, Step("No", 9)], Saw, Job, effects=effects)
    assert simulation.world.ledger.utilisation(Saw) == 0.02


def test_a_new_family_takes_its_own_pathway_from_the_start():
    rows = Pathway([Step("Own", 2)]).rows(Special)
    simulation = run([Step("Cut", 1, Saw)], Job, later(3, become(Special)), rows=rows)
    assert spans(simulation) == [("Cut", None, 3), ("Own", 3, 5)]
    assert time_in_system(simulation) == 5


def test_an_agent_that_comes_back_begins_again():
    parts = [Step("Cut", 1), Leave(become=Special)]
    simulation = run(parts, Job, later(5, become(Job)))
    assert spans(simulation, "Cut") == [(0, 1), (5, 6)]


def test_a_loop_goes_round_until_its_condition_fails():
    parts = [Step("Cut", 2, Saw), Do(count), If(lambda job, world: job.n < 3, GoTo("Cut"))]
    simulation = run(parts, Saw, Job)
    assert spans(simulation, "Cut") == [(0, 2), (2, 4), (4, 6)] and time_in_system(simulation) == 6


def test_agents_that_come_together_see_each_other_in_the_queue():
    def full(job, world):
        return world.ledger.waits("Cut").waiting >= 2

    simulation = run([Step("Come", 1), If(full, Leave()), Step("Cut", 1, Saw)], Saw, *[Job] * 9)
    assert len(spans(simulation, "Cut")) == 3


def test_one_step_may_stand_in_two_places():
    cut = Step("Cut", 1, Saw)
    simulation = run([cut, Step("Cool", 2), cut], Saw, Job)
    assert spans(simulation) == [("Cut", 0, 1), ("Cool", 1, 3), ("Cut", 3, 4)]


def test_branches_are_taken_at_their_chances():
    parts = [
        OneOf([(0.2, Step("A", 1)), (0.0, Step("Never", 1)), (0.5, Step("B", 1)), (0.3, [])]),
        If(lambda job, world: 0.25, Step("C", 1), otherwise=Step("D", 1)),
    ]
    taken = Counter(name for name, *_ in spans(run(parts, *[Job] * 1000)))
    # Each count's standard deviation is at most 16.
    assert taken == pytest.approx({"A": 200, "B": 500, "C": 250, "D": 750}, abs=56)


def test_routes_and_durations_do_not_depend_on_the_staffing():
    def routes(saws, rows=()):
        parts = [
            If(0.5, Step("Cool", Exponential(1))),
            Step("Cut", Exponential(1), Saw),
            If(lambda job, world: world.random.random() < 0.4, GoTo("Cut")),
        ]
        simulation = run(parts, *[Job] * 20, *[Saw] * saws, rows=rows, until=500)
        done = [r for r in simulation.result().trace if r.interaction != "Fuss"]
        return sorted((r.source, r.interaction, round(r.end - r.start, 6)) for r in done)

    fuss = Interaction(name="Fuss", duration=1, trigger=lambda s, t, w: w.random.random() < 0.3)
    assert routes(1) == routes(5) == routes(2, [Row(Job, fuss, priority=1)])


def test_another_row_of_higher_priority_comes_between_two_steps():
    pause = Interaction(name="Pause", duration=5, trigger=lambda s, t, w: w.now == 1)
    simulation = run([Step("A", 1), Step("B", 1)], Job, rows=[Row(Job, pause, priority=1)])
    assert spans(simulation) == [("A", 0, 1), ("Pause", 1, 6), ("B", 6, 7)]


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        (None, [("Cut", None, 2)]),
        (GoTo("Cut"), [("Cut", None, 2), ("Cut", None, 4), ("Cut", 5, 6), ("Cool", 6, 7)]),
        ([Step("File", 4), GoTo("Cool")], [("Cut", None, 2), ("File", 2, 6), ("Cool", 6, 7)]),
    ],
)
def test_where_an_agent_goes_when_its_patience_runs_out(route, expected):
    parts = [Step("Cut", 1, Saw, patience=2, if_expired=route), Step("Cool", 1)]
    simulation = run(parts, Job, later(5, Saw))
    assert spans(simulation) == expected and time_in_system(simulation) == expected[-1][2]


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(0, 3), (7, 14)]),
        ({"after_interrupt": RESTART}, [(0, 3), (7, 17)]),
        ({"after_interrupt": None}, [(0, 3), (7, 17)]),
        pytest.param(
            {"interruptible": False},
            [(0, 10)],
            marks=pytest.mark.filterwarnings("ignore:.*can never pre-empt"),
        ),
        ({"if_interrupted": Leave()}, [(0, 3)]),
    ],
)
def test_a_step_that_is_preempted(options, expected, effects):
    rows = Pathway([Step("Rush", 4, Saw, urgency=1, preempts=True)]).rows(Rush)
    parts = [Step("Cut", 10, Saw, **options)]
    simulation = run(parts, Saw, Job, later(3, Rush), rows=rows, effects=effects)
    assert spans(simulation, "Cut") == expected and time_in_system(simulation) == expected[-1][1]


@pytest.mark.parametrize(
    ("route", "expected"), [(None, [(0, 1), (1, 5)]), (Leave(), [(0, 1)])], ids=["again", "leave"]
)
def test_a_step_whose_target_is_removed(route, expected):
    start = Saw, Saw, Job, later(1, on_first(Saw, "remove"))
    assert spans(run([Step("Cut", 4, Saw, if_failed=route)], *start), "Cut") == expected


def test_a_prerequisite_picks_the_target_and_actions_get_it():
    seen = []
    step = Step(
        "Bore",
        lambda job, drill, world: 2 + drill.id,
        Drill,
        prerequisite=lambda job, drill, world: drill.skilled,
        begin=lambda job, drill, world: seen.append((world.now, Pathway.step_of(job))),
        effect=lambda job, drill, world: seen.append((world.now, drill.id)),
    )
    run([step], Drill, lambda world: world.spawn(Drill, skilled=True), Job)
    assert seen == [(0, "Bore"), (3, 1)]


class Polish(Interaction):
    occupancy, duration, calls = PARALLEL, 2, 0

    def effect(self, source, target, world):
        self.calls += 1
        world.calls = self.calls


def test_a_step_performs_its_own_copy_of_an_interaction():
    parts = [Step("Shine", Polish(), Saw)]
    for _ in range(2):
        simulation = run(parts, Saw, Job, Job)
        assert spans(simulation, "Shine") == [(0, 2), (0, 2)] and simulation.world.calls == 2
    assert simulation.world.ledger.waits(Polish).started == 2


def test_a_batch_is_a_step_of_the_oven():
    def ship(oven, parts, world):
        for part in parts:
            world.remove(part)

    parts = [Step("Bake", 1, Slot, count=(1, 3), linger=5, effect=ship), GoTo("Bake")]
    simulation = run(parts, Job, *[later(t, Slot) for t in (0.3, 0.7, 1.2, 4.1, 6.6, 20.5)])
    assert [start for start, _ in spans(simulation, "Bake")] == [1.2, 9.1, 25.5, None]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([Step("Cut", 1), Do(count, name="Count"), GoTo("Count")], "goes round Do\\('Count'\\)"),
        ([Step("Cut", 0), GoTo("Cut")], "Cut by Job"),
        ([Step("Cut", 1, Saw, patience=0, if_expired=GoTo("Cut"))], "Cut by Job"),
    ],
)
@needs_source
def test_a_loop_of_no_time_is_reported(parts, message, monkeypatch):
    monkeypatch.setattr("evsim.engine.time.clock.MOST_DEEP_EVENTS", 500)
    with pytest.raises(ModelError, match=message):
        run(parts, Job, trace=False)


@pytest.mark.slow
def test_callers_hang_up_as_erlang_a_says():
    step = Step("Ask", Exponential(8), Saw, patience=Exponential(3))
    model = Model(Pathway([step]).rows(Job), processes=[Arrivals(Job, 5 / 8), Roster(Saw, 5)])
    weights = [1.0]  # Of each number present, from the balance of arrivals and departures.
    for n in range(1, 60):
        weights.append(weights[-1] * (5 / 8) / (min(n, 5) / 8 + max(n - 5, 0) / 3))
    present = sum(n * weight for n, weight in enumerate(weights)) / sum(weights)
    found = Simulation(model, every=10_000).run(8000).statistics
    assert found["Job.count.mean"] == pytest.approx(present, rel=0.06)
    assert found["Job.lifetime.mean"] == pytest.approx(present * 8 / 5, rel=0.06)


def shop(cut=1.0, rework=0.3, patience=4.0):
    parts = [
        Step("Cut", Exponential(cut), Saw, keeps=True, patience=patience),
        Step("Bore", cut, (Drill, Slot), releases=Saw, keeps=Slot),
        OneOf([(0.5, Step("Cool", lambda s, t, w: w.random.random())), (0.5, Do(count))]),
        Release(Slot),
        If(rework, GoTo("Cut")),
        If(lambda job, world: job.n > 1, Leave(become=Rush)),
    ]
    processes = [Arrivals(Job, 0.6), Roster(Saw, 2), Roster(Drill, 1), Roster(Slot, 2)]
    processes.append(Breakdowns(Drill, up=Exponential(4), repair=1))
    return Model(Pathway(parts).rows(Job), processes=processes)


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_run_that_is_saved_and_resumed_equals_the_run_in_one_piece(engine):
    whole = Simulation(shop(), engine, step=0.25, trace=True).run(40)
    assert whole.outcomes["Bore"]["interrupted"] and whole.outcomes["Cool"]["done"]
    simulation = Simulation(shop(), engine, step=0.25, trace=True)
    for time in (0, 7, 13.3, 29.5):
        simulation.run(time)
        simulation = pickle.loads(pickle.dumps(simulation))
    assert simulation.run(40) == whole


@pytest.mark.parametrize("changes", [{"cut": 0.5}, {"rework": 0.9}, {"patience": 0.0}])
def test_a_fork_takes_a_pathways_new_figures(tmp_path, changes):
    simulation, path = Simulation(shop(), trace=True), tmp_path / "shop.ckpt"
    save_checkpoint(simulation, path)
    fork = load_checkpoint(path, model=shop(**changes)).run(40)
    assert fork == Simulation(shop(**changes), trace=True).run(40) != simulation.run(40)

    save_checkpoint(simulation, path)
    fork = load_checkpoint(path, model=shop(**changes))
    present = fork.world.agents(Job)
    assert [*map(Pathway.step_of, present)] == [*map(Pathway.step_of, simulation.world.agents(Job))]
    fork.run(300)
    assert present and not any(isinstance(job, Job) and job.alive for job in present)


def test_explain_says_which_step_is_next():
    model = Model(Pathway([Step("A", 1), Step("B", 1)]).rows(Job), lambda world: world.spawn(Job))
    assert "not its next step" in str(explain(model, agent=0, at=1))


def test_runs_that_cannot_follow_a_pathway_say_so():
    with pytest.raises(ModelError, match="pathway cannot be followed in synchronous"):
        run([Step("Cut", 1)], Job, engine="parallel", schedule="synchronous")
    with pytest.raises(ModelError, match="Job has two pathways"):
        run([Step("Cut", 1)], Job, rows=Pathway([Step("Bore", 1)]).rows(Job))


def test_a_test_cannot_change_the_world_or_give_a_senseless_chance():
    with pytest.raises(ModelError, match="test of an If cannot"):
        run([If(lambda job, world: world.remove(job), Step("Cut", 1))], Job)
    with pytest.raises(ModelError, match="chance from 0 to 1, not 60"):
        run([If(lambda job, world: 60.0, Step("Cut", 1))], Job)


@pytest.mark.parametrize(
    ("part", "cure"),
    [
        (If(lambda job, world: Exponential(1), Leave()), "Call it"),
        (If(lambda job, world: world.random.random, Leave()), "Call it"),
        (If(lambda job, world: Leave(), Leave()), "Put that in a branch"),
        (Do(lambda job, world: GoTo("Cut")), "Write If\\(test, GoTo"),
        (Step("Dry", lambda job, _, world: Exponential(1)), "call it with the world"),
    ],
)
def test_an_answer_that_would_be_misread_is_refused(part, cure):
    with pytest.raises(ModelError, match=cure):
        run([Step("Cut", 1), part], Job)


def test_a_pathway_in_the_place_of_its_rows_is_told_the_cure():
    pathway = Pathway([Step("Cut", 1)])
    for matrix, cure in ((pathway, "rows"), ([pathway], "rows"), ([pathway.rows(Job)], "write")):
        with pytest.raises(ModelError, match=cure + r"(\(Family\)| \* before)"):
            Model(matrix)


CUT, KEEP = Step("Cut", 1, Saw), Step("Cut", 1, Saw, keeps=True)
WANTS = Interaction(duration=1, trigger=lambda s, t, w: True)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (lambda: [], "needs a Step"),
        (lambda: [Step("Cut", Saw, 1)], "needs a duration after its name"),
        (lambda: [Step(Polish(), Saw)], "begins with its name"),
        (lambda: [Step("Cut", -1)], "Cut.duration must be zero or more"),
        (lambda: [Step("Cut", 1, Saw, patiense=1)], "Did you mean 'patience'"),
        (lambda: [Step("Cut", 1, Saw, when_busy=QUEUE)], "always queues"),
        (lambda: [Step("Cut", 1, urgency=1)], "no target family"),
        (lambda: [Step("Cut", 1, keeps=True)], "no target family"),
        (lambda: [Step("Cut", 1, Saw, keeps=Drill)], "not its target"),
        (lambda: [Step("Cut", 1, effect=count)], "must take \\(source, target, world\\)"),
        (lambda: [Step("Cut", WANTS)], "cannot have a trigger"),
        (lambda: [Step("Cut", 1, prerequisite=lambda s, t, w: True)], "put it in an If"),
        (lambda: [Step("Cut", 1, Saw, if_expired=Leave())], "needs a patience"),
        (lambda: [Step("Cut", 1, if_failed=Step("Mend", 1))], "End it with GoTo or Leave"),
        (lambda: [Step("Cut", 1, if_failed=If(0.5, Leave()))], "End it with GoTo or Leave"),
        (lambda: [If(60, CUT)], "chance from 0 to 1"),
        (lambda: [If(Exponential(1), CUT)], "is a distribution"),
        (lambda: [OneOf([(0.5, CUT), (0.4, [])])], "add up to 0.9"),
        (lambda: [OneOf({0.5: CUT})], "list of pairs"),
        (lambda: [CUT, GoTo("Cat")], "Did you mean 'Cut'"),
        (lambda: [CUT, "Cut"], "Write GoTo"),
        (lambda: [CUT, Pathway([KEEP])], "keep them in a list"),
        (lambda: [CUT, Leave], "with its brackets"),
        (lambda: [CUT, CUT, GoTo("Cut")], "could mean 2 places"),
        (lambda: [CUT, Step("Cut", 2)], "Two parts"),
        (lambda: [CUT, Leave(), Step("Lost", 1)], "Nothing leads to Step\\('Lost'\\)"),
        (lambda: [CUT, Release(Saw)], "no step before it keeps one"),
        (lambda: [KEEP, Step("Trim", 1, Saw)], "while the agent keeps one"),
        (lambda: [KEEP, If(0.1, GoTo("Cut"))], "while the agent keeps one"),
    ],
)
def test_a_mistake_is_named(parts, message):
    with pytest.raises(ModelError, match=message):
        Pathway(parts()).rows(Job)


@pytest.mark.slow
def test_the_drawing_has_each_step_its_queue_and_the_chances():
    parts = [Step("Cut", Exponential(2), Saw, patience=3), If(0.25, GoTo("Cut")), Step("Cool", 1)]
    pathway = Pathway(parts)
    texts = {text.get_text() for text in pathway.draw().axes[0].texts}
    assert texts >= {"Cut", "takes Exponential(mean=2)", "queue for Saw\npatience 3", "Leave"}
    assert texts >= {"25%", "75%", "out of patience", "Cool"}
    assert pathway._repr_png_().startswith(b"\x89PNG")


def test_a_pathway_in_place_of_its_rows_is_refused_with_the_cure():
    with pytest.raises(ModelError, match=r"not Pathway. Give its .rows\(Family\)"):
        Model(Pathway([Step("Rest", 1)]))
