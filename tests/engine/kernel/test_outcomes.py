import pytest

from evsim import INTERRUPT, PARALLEL, SKIP, WAIT, ModelError, ModelWarning, Row, Torus
from tests.tiny import ENGINES, A, B, C, act, later, on_first, once, simulate, timeline


def spoil(world):
    world.agents(B)[0].n = 1


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("occupancy", ["exclusive", PARALLEL])
@pytest.mark.parametrize(
    ("midway", "effects", "end", "outcome", "progress"),
    [
        (id, "end", 4, "done", None),
        (id, "start", 4, "done", None),
        (spoil, "end", 4, "failed", 1),
        (spoil, "start", 4, "done", None),
        (on_first(A, "remove"), "end", 1, "aborted", 0.25),
        (on_first(B, "remove"), "end", 1, "aborted", 0.25),
        (on_first(A, "remove"), "start", 4, "done", None),
        (on_first(B, "remove"), "start", 4, "done", None),
        (on_first(A, "interrupt"), "end", 1, "interrupted", 0.25),
        (on_first(A, "interrupt"), "start", 1, "interrupted", None),
    ],
)
def test_the_table_of_outcomes(engine, occupancy, midway, effects, end, outcome, progress):
    log = []
    interaction = once(
        "X",
        4,
        occupancy=occupancy,
        prerequisite=lambda s, t, w: t.n == 0,
        effect=lambda s, t, w: log.append(("effect", w.now)),
        abandon=lambda s, t, w, p: log.append((w.current.outcome, w.now, p)),
    )
    simulation = simulate(
        [Row(A, interaction, B, when_busy=SKIP)],
        A,
        B,
        later(1, midway),
        engine=engine,
        effects=effects,
    )
    (record,) = simulation.run(9).trace
    assert (record.end, record.outcome, record.applied) == (end, outcome, progress is None)
    if progress is None:
        assert log == [("effect", 4 if effects == "end" else 0)]
    else:
        assert log == [(outcome, end, progress)]
    assert [simulation.world.ledger.holder(agent, end) for agent in (0, 1)] == [None, None]


def test_current_is_the_record_so_far():
    seen = []

    def look(source, target, world):
        now = world.current
        seen.append((now.id, now.interaction, now.targets, now.start, now.end, now.duration))

    simulation = simulate(
        [Row(A, once("X", 2.5, at=1, begin=look, effect=look), B, when_busy=SKIP)], A, B
    )
    simulation.run(9)
    assert seen == [(0, "X", (1,), 1, None, 2.5), (0, "X", (1,), 1, 3.5, 2.5)]
    with pytest.raises(ModelError, match="only inside"):
        _ = simulation.world.current


@pytest.mark.parametrize("effects", ["start", "end"])
def test_a_newborn_is_held_until_its_birth_is_over(effects):
    matrix = [Row(A, once("Bear", 3, effect=lambda s, t, w: w.spawn(B))), Row(B, once("Cry"))]
    result = simulate(matrix, A, effects=effects).run(9)
    assert timeline(result, "Cry") == [("Cry", 1, 3, 4, "done")]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(5))
def test_removals_within_one_instant(engine, seed):
    acted, removed = [], set()

    def strike(source, target, world):
        assert source.alive and target.alive
        acted.append(source.id)
        for victim in (source, target)[source.id % 2 :]:
            removed.add(victim.id)
            world.remove(victim)
            world.remove(victim)

    matrix = [Row(A, act("Strike", occupancy=PARALLEL, effect=strike), A)]
    engine = "parallel" if engine == "single" else engine  # There, being struck at uses a turn.
    simulation = simulate(matrix, *[A] * 31, engine=engine, seed=seed, effects="start")
    simulation.run(0.5)
    living = {agent.id for agent in simulation.world.agents(A)}
    assert living == set(range(31)) - removed
    assert living <= set(acted) and len(acted) == len(set(acted))


def test_a_long_cascade_of_removals():
    follow = act(
        "Follow",
        9,
        occupancy=PARALLEL,
        trigger=lambda s, t, w: t.id == s.id - 1,
        abandon=lambda s, t, w, p: w.remove(s),
    )
    line = [lambda w, x=x: w.spawn(A, at=(x, 0)) for x in range(2000)]
    start = (*line, later(1, on_first(A, "remove")))
    simulation = simulate([Row(A, follow, A, within=1)], *start, space=Torus(3000, 1))
    assert simulation.run(2).outcomes["Follow"]["aborted"] == 1999
    assert simulation.world.count(A) == 0


def test_interrupting_goes_ahead_of_the_waiters():
    matrix = [
        Row(B, once("Work", 9, interruptible=True)),
        Row(A, once("Wait"), B, when_busy=WAIT),
        Row(C, once("Cut"), B, when_busy=INTERRUPT),
    ]
    assert timeline(simulate(matrix, B, later(1, A), later(2, C)).run(9)) == [
        ("Work", 0, 0, 2, "interrupted"),
        ("Wait", 1, 3, 4, "done"),
        ("Cut", 2, 2, 3, "done"),
    ]


def test_a_claim_decided_at_this_instant_cannot_be_interrupted():
    matrix = [Row(A, act("Grab", 5, interruptible=True), B, when_busy=INTERRUPT)]
    assert [r[2:] for r in timeline(simulate(matrix, A, A, B).run(1.5))] == [
        (0, 1, "interrupted"),
        (1, None, "open"),
    ]


@pytest.mark.parametrize("escape", [lambda s, w: w.forward(s, 3), lambda s, w: w.remove(s)])
def test_a_victim_may_escape_as_it_is_interrupted(escape):
    matrix = [
        Row(B, once("Run", 9, interruptible=True, abandon=lambda s, t, w, p: escape(s, w))),
        Row(A, act("Catch"), B, within=1, when_busy=INTERRUPT),
    ]
    result = simulate(matrix, B, later(1, A), space=Torus(9, 9)).run(3)
    assert timeline(result, "Catch") == [("Catch", 1, None, 1, "cancelled")]


@pytest.mark.parametrize(
    "ending", [on_first(B, "release"), on_first(A, "remove"), on_first(B, "remove")]
)
@pytest.mark.parametrize("effects", ["start", "end"])
def test_keeps_holds_the_target_and_frees_the_source(ending, effects):
    matrix = [
        Row(A, once("Take", keeps=True, interruptible=True), B, priority=1, when_busy=SKIP),
        Row(A, once("Sleep")),
        Row(C, act("Steal"), B, when_busy=INTERRUPT),
    ]
    start = (A, B, later(2, C), later(3, on_first(B, "interrupt")), later(5, ending))
    result = simulate(matrix, *start, effects=effects).run(5.5)
    assert [(r.interaction, r.occupancy, r.start, r.end, r.outcome) for r in result.trace[:3]] == [
        ("Take", "exclusive", 0, 1, "done"),
        ("Take", "kept", 1, 5, "done"),
        ("Sleep", "exclusive", 1, 2, "done"),
    ]
    assert all(r.start == 5 for r in result.trace[3:])


def test_an_interaction_that_is_cut_short_keeps_nothing():
    matrix = [Row(A, once("Take", 2, keeps=True), B, when_busy=SKIP)]
    assert len(simulate(matrix, A, B, later(1, on_first(A, "interrupt"))).run(9).trace) == 1


def test_a_release_that_comes_early_is_not_lost():
    matrix = [Row(A, once("Take", 2, keeps=True), B, when_busy=SKIP)]
    result = simulate(matrix, A, B, later(1, on_first(B, "release"))).run(9)
    assert [r[2:4] for r in timeline(result)] == [(0, 2), (2, 2)]


def crossing(patience):
    class Other(A):
        pass

    def rows(family, first, second):
        wanted = {"trigger": lambda s, t, w: type(s) is family}
        return [
            Row(family, act("First", keeps=True, **wanted), first, priority=1, when_busy=SKIP),
            Row(family, act("Second", **wanted), second, when_busy=WAIT, patience=patience),
        ]

    return simulate([*rows(A, B, C), *rows(Other, C, B)], A, Other, B, C)


def test_a_deadlock_is_reported_with_its_cycle():
    with pytest.warns(ModelWarning) as caught:
        result = crossing(None).run(9)
    assert result.warnings == [str(caught[0].message)]
    assert "Deadlock since time 1" in result.warnings[0]
    assert "A 0 waits in Second for C 3, which Other 1 keeps" in result.warnings[0]
    assert "Other 1 waits in Second for B 2, which A 0 keeps" in result.warnings[0]


def test_waits_that_can_end_are_no_deadlock():
    assert crossing(patience=100).run(9).warnings == []
    matrix = [Row(A, once("Take", keeps=True), B, when_busy=WAIT)]
    assert simulate(matrix, A, A, A, B).run(9).warnings == []
