import pytest

from evsim import SKIP, Agent, Model, ModelError, Row, Update, compare, first_divergence
from evsim.scenarios import cooperation, life, philosophers, sir
from evsim.study.compare.ladder import named_rungs
from evsim.study.statistics import paired_difference
from tests.tiny import A, B, act


def baselines(result):
    return {row.rung: row.baseline for row in result.rows}


def untested(result):
    return {each.rung: each.reason for each in result.not_tested}


def total(family):
    return {"n": lambda world: sum(agent.n for agent in world.agents(family))}


def spawning(*families):
    return lambda world: [world.spawn(family) for family in families]


def add(source, target, world):
    target.n += 1


def adding():
    """Two agents add to one target at each step, so a synchronous step loses one write."""
    return Model(
        [Row(A, act("Add", effect=add), B, when_busy=SKIP)], spawning(A, A, B), measures=total(B)
    )


def alone(duration=1):
    return Model([Row(A, act("Rest", duration=duration))], spawning(A), measures=total(A))


def first_come():
    """`n` counts the steps in which B went first."""

    def note(source, target, world):
        if getattr(world, "latest", None) != world.now:
            world.latest, source.n = world.now, source.n + 1

    rows = [Row(family, act("Note", effect=note)) for family in (A, B)]
    return Model(rows, spawning(A, B), measures=total(B))


def test_by_default_each_schedule_is_compared_with_its_own_engine():
    result = compare(adding(), 6, warmup=6, replications=5)
    assert baselines(result) == {
        "naive": None,
        "single": "naive",
        "parallel": "single",
        "event(start)": "parallel",
        "event(end)": "event(start)",
        "naive:fixed": "naive",
        "naive:by_family": "naive",
        "naive:synchronous": "naive",
        "event:poisson": "event(end)",
    }
    rows = {row.rung: row for row in result.rows}
    assert (rows["naive"].mean, rows["naive:synchronous"].mean) == (12, 6)
    assert rows["naive:synchronous"].assumption == "updating is synchronous"
    assert rows["naive:synchronous"].conflicts == 5 * 6
    assert any("6 writes per run were lost" in text and "n (6)" in text for text in result.findings)
    # The correction counts the eight changes, and the ten that span several rungs.
    poisson = rows["event:poisson"]
    expected = paired_difference([*zip(rows["event(end)"].runs, poisson.runs, strict=True)], 18)
    assert (poisson.difference_low, poisson.difference_high) == (expected.low, expected.high)


def test_an_order_of_families_is_a_rung():
    result = compare(first_come(), 20, engines="naive", schedules=["by_family", (B, A)], warmup=20)
    _, usual, reverse = result.rows
    assert (usual.mean, reverse.mean, reverse.rung) == (0, 20, "naive:B+A")
    assert reverse.assumption == "the families act in the order B, then A"
    assert not any("restored" in text for text in result.findings)


def test_a_change_is_never_said_to_be_undone_by_a_rung_that_does_not_follow_it():
    model = first_come()
    model.measures["n"] = lambda world: {"fixed": 50, "by_family": 98}.get(
        world._evsim.settings.schedule, 100
    )
    result = compare(model, 1, engines="naive", schedules="fixed,by_family", margin="1%")
    assert [text.split()[1] for text in result.findings] == ["falls", "falls"]


def test_rungs_that_cannot_differ_are_not_run_and_the_all_clear_says_what_was():
    result = compare(alone(), 3)
    assert untested(result) == {
        "single": "no row has a target to hold",
        "parallel": "no row has a target to hold",
        "naive:by_family": "there is only one family",
    }
    assert untested(result).keys().isdisjoint(baselines(result))
    event = next(row for row in result.rows if row.rung == "event(start)")
    assert (event.baseline, "held" in event.assumption) == ("naive", False)
    assert result.experiment.comparisons == 5 + 3
    assert all(f"when {row.assumption}" in result.headline for row in result.rows[1:])
    assert result.headline.endswith("Not tested: single, parallel and naive:by_family.")
    assert "scheduler" not in str(result) and "single and parallel are not tested" in str(result)


def test_poisson_needs_a_plain_time():
    class Sleeper(Agent):
        idle = None
        n: int = 0

    def model(family, updates=()):
        rest = act("Rest", duration=lambda source, target, world: 1)
        return Model([Row(family, rest)], spawning(family), measures=total(family), updates=updates)

    def runs_it(model):
        return "event:poisson" in baselines(compare(model, 2, replications=2))

    assert not runs_it(model(Sleeper))
    assert runs_it(model(A))
    assert runs_it(model(Sleeper, [Update(Sleeper, lambda agent, world: None)]))


def test_a_row_and_a_family_that_arrive_late_on_one_seed_bring_their_rungs_back():
    def arrive(world):
        world.spawn(B)
        world.add_row(Row(A, act("Add"), B, when_busy=SKIP))

    def setup(world):
        world.spawn(A)
        if world._evsim.settings.seed == 2:
            world.at(1, arrive)

    model = Model([], setup, measures=total(A))
    assert "single" in untested(compare(model, 3, replications=2))
    result = compare(model, 3, replications=3)
    assert not result.not_tested and {row.n for row in result.rows} == {3}


def test_a_refused_schedule_is_not_tested_unless_it_is_named():
    class Hoarder(Agent):
        pile: list = []

    def hoard(source, target, world):
        source.pile.append(1)

    model = Model(
        [Row(Hoarder, act("Hoard", effect=hoard))],
        lambda world: world.spawn(Hoarder, pile=[]),
        measures={"n": lambda world: len(world.agents(Hoarder)[0].pile)},
    )
    result = compare(model, 3, replications=2)
    assert "pile" in untested(result)["naive:synchronous"]
    assert "naive:synchronous" not in baselines(result) and result.experiment.share_done() == 1
    with pytest.raises(ModelError, match="pile"):
        compare(model, 3, replications=2, schedules=["synchronous"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"engines": "naive,single"}, {"naive": None, "single": "naive"}),
        ({"engines": "naive:by_family"}, {"naive": None, "naive:by_family": "naive"}),
        (
            {"engines": "single", "schedules": "single:fixed, POISSON", "effects": "start"},
            {
                "single": None,
                "single:fixed": "single",
                "event(start)": None,
                "event(start):poisson": "event(start)",
            },
        ),
        ({"engines": "naive", "schedules": "event(end)"}, {"naive": None, "event(end)": None}),
        (
            {"schedules": "none"},
            {"naive": None, "event(start)": "naive", "event(end)": "event(start)"},
        ),
    ],
)
def test_a_rung_that_is_named_is_run(options, expected):
    assert baselines(compare(alone(), 2, replications=2, **options)) == expected


@pytest.mark.parametrize(
    "name",
    [
        "naive:fixed",
        "single(end):synchronous",
        "event:poisson",
        "event(start):poisson",
        "naive:B+A",
    ],
)
def test_a_name_reads_back(name):
    assert [*map(str, named_rungs(name, None))] == [name]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schedules": "fixd"}, "Did you mean 'fixed'"),
        ({"schedules": "event:fixed"}, "has no steps"),
        ({"engines": "naive:poisson"}, "needs continuous time"),
        ({"schedules": "A+Bee"}, "no such family"),
        ({"schedules": 3}, "list of names"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ModelError, match=message):
        compare(adding(), 2, **options)


def test_runs_with_the_same_trace_diverge_where_a_field_does():
    found = first_divergence(adding(), 5, "naive,naive:synchronous")
    assert found.time == 1 and "is 2 on naive and 1 on naive:synchronous" in found.why[0]
    assert found.why[-1].endswith("updating is synchronous.")
    assert first_divergence(alone(), 5, "naive,naive:fixed") is None
    assert first_divergence(alone(), 5, "event,event:poisson").records[0].end == 1


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [life, cooperation])
def test_the_lattice_scenarios_depend_on_synchronous_updating(scenario):
    result = compare(scenario.model(size=10), 12, schedules="synchronous", engines="naive")
    assert "changes" in result.headline and "when updating is synchronous" in result.findings[0]


def test_instantaneous_rates_hold_nobody_and_have_no_plain_time():
    result = compare(sir.model(), 1, replications=2)
    assert [*untested(result)] == ["single", "parallel", "event:poisson"]


def test_a_change_is_told_before_what_stays_open_or_the_same_in_other_measures():
    def noise(world):
        chosen = world._evsim.settings
        return (-1) ** chosen.seed * (chosen.schedule == "random") + 1

    model, measures = adding(), {"noise": noise, "same": lambda world: 1, **total(B)}
    model = Model(model.matrix, model.setup, measures=measures)
    result = compare(model, 6, engines="naive", schedules="synchronous")
    starts = ["'n' falls", "On naive:synchronous", "Too few runs", "'same' stays"]
    assert [text[: len(s)] for text, s in zip(result.findings, starts, strict=True)] == starts


def test_two_families_of_one_size_are_not_taken_for_one():
    assert "naive:by_family" in baselines(compare(first_come(), 3, replications=2))


def test_deadlocks_that_vary_by_run_are_one_warning():
    result = compare(philosophers.model(one_by_one=True), 200, engines="event:end", replications=4)
    (runs,) = result.experiment.runs.values()
    assert len({run.warnings[0] for run in runs.values()}) > 1
    (warning,) = result.warnings
    assert "4 of 4 runs warned. Deadlock since" in warning
