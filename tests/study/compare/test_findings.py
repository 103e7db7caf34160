"""What the headline and the findings say, on models whose truth is known."""

from math import exp

import pytest

from evsim import WAIT, Agent, EvsimError, Model, ModelError, Row, compare, convergence
from tests.tiny import A, B, act

ENGINES = "naive,single,parallel,event"


def by_engine(*levels):
    """A measure with a level on naive, single, parallel and event. Each may be a function."""
    table = dict(zip(ENGINES.split(","), levels, strict=True))

    def level(world):
        value = table[world._evsim.settings.engine]
        return value(world) if callable(value) else value

    return Model([], lambda world: None, measures={"stock": level})


def ladder(model, until=1, **options):
    return compare(model, until, **{"engines": ENGINES, "replications": 5, **options})


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        ((100, 104.5, 104.5, 109), "from 100 on naive to 109 on event(start)"),
        ((100, 104.5, 109, 104.5), "from 100 on naive to 109 on parallel"),
    ],
)
def test_changes_within_the_margin_that_add_up_to_more_are_found(levels, words):
    result = ladder(by_engine(*levels))
    assert all(row.within_margin for row in result.rows[1:])
    assert result.headline == "The scheduler changes 'stock' over times 0 to 1."
    assert words in result.findings[0]


def test_changes_that_add_up_to_little_or_to_a_doubt_are_told_apart():
    assert ladder(by_engine(100, 101, 101, 102)).headline.startswith("No measure changes")
    assert len(ladder(by_engine(100, 120, 120, 120)).findings) == 1

    def noisy(size):
        return lambda world: 100 + size * (-1) ** world._evsim.settings.seed

    result = ladder(by_engine(100, noisy(3), noisy(6), noisy(9)), replications=20)
    assert {row.verdict for row in result.rows[1:]} == {"equivalent"}
    assert result.headline.startswith("Too few runs")


def test_the_headline_says_how_much_of_the_window_is_missing():
    def brief(world):
        return 5 if world.now < 1 else None

    model = by_engine(5, 5, 5, brief)
    for result in (ladder(model, 10), convergence(model, 10, [1], replications=5)):
        assert result.headline.startswith("'stock' is missing for 90% of the window on event")
    assert "where it has a value" in ladder(model, 10).findings[0]
    late = by_engine(*[lambda world: 5 if world.now >= 0.5 else None] * 4)
    result = ladder(late, 100, engines="naive,single")
    assert result.rows[0].missing_share == pytest.approx(0.005, abs=0.005)
    assert "value" not in f"{result.headline} {result.notes}"


@pytest.mark.parametrize(("level", "words"), [(300, "300 on naive to 300.02"), (3e4, "30,000.02")])
def test_a_small_change_in_a_large_level_shows(level, words):
    result = ladder(by_engine(level, *[level + 0.02] * 3), engines="naive,single")
    assert words in result.findings[0] and f"{level + 0.02:,}" in result._repr_html_()


def ward(removes):
    """A patient comes every 2.5, is prepared for 0.1, and is operated on for 2."""

    def prepare(source, target, world):
        source.n = 1

    def setup(world):
        world.spawn(B)
        world.every(2.5, lambda world: world.spawn(A))

    ready = act("Prepare", 0.1, trigger=lambda s, t, w: not s.n, effect=prepare)
    if removes == "source":
        operate = act("Operate", 2, trigger=lambda s, t, w: s.n, effect=lambda s, t, w: w.remove(s))
        row = Row(A, operate, B, when_busy=WAIT)
    else:
        operate = act("Operate", 2, trigger=lambda s, t, w: t.n, effect=lambda s, t, w: w.remove(t))
        row = Row(B, operate, A, when_busy=WAIT)
    measures = {"present": lambda world: world.count(A), "clock": lambda world: is_event(world)}
    return Model([Row(A, ready), row], setup, measures=measures)


def is_event(world):
    return int(world._evsim.settings.engine == "event")


@pytest.mark.parametrize("removes", ["source", "target"])
def test_a_removal_at_the_start_is_named_where_it_matters(removes):
    result = ladder(ward(removes), 20, engines="parallel,event")
    sentences = {(row.measure, row.rung): row.sentence for row in result.rows}
    cause = "On parallel and event(start), Operate removes its A at the start"
    assert sentences["present", "event(start)"].startswith(cause)
    assert "removes" in sentences["present", "event(end)"]
    assert sentences["clock", "event(start)"].startswith("'clock' rises")
    assert "remov" not in str(ladder(ward(removes), 20, engines="parallel,event", effects="end"))


def test_a_removal_is_named_in_a_model_that_needs_the_trace():
    model = ward("source")
    model.measures["waiting"] = lambda world: world.ledger.mean_waiting("Operate", world.now / 2)
    assert "Operate removes its A" in str(ladder(model, 9, engines="parallel", replications=2))


@pytest.mark.parametrize("options", [{}, {"statistics": "A.count.mean"}, {"engines": None}])
def test_a_run_that_starts_again_with_a_trace_has_fresh_variables(options):
    ticks = []

    def count(world):
        return len(ticks) + (world.now > 2 and len(world.ledger.overlapping(0, 1)))

    def setup(world):
        world.spawn(A)
        world.after(0.5, lambda world: ticks.append(1))

    model = Model([], setup, measures={"ticks": count})
    result = ladder(model, 3, warmup=3, replications=2, **options)
    assert {row.mean for row in result.rows if row.measure == "ticks"} == {1}
    assert not any("stops" in each.reason for each in result.not_tested)


def test_set_ups_with_effects_at_the_start_are_told_of_a_removal_too():
    result = compare(ward, 9, vary={"removes": "source,target"}, engines="parallel", replications=2)
    assert "With effects at the start, Operate removes its A" in result.notes[0]


def test_nothing_is_left_out_unasked_and_every_finding_states_its_window():
    def early(size):
        return lambda world: size * (world.now < 3)

    model = by_engine(early(10), early(5), early(5), early(5))
    model.measures["same"] = lambda world: 1
    result = ladder(model, 10)
    assert [row.mean for row in result.rows[:2]] == pytest.approx([3, 1.5])
    assert all("over times 0 to 10" in text for text in (result.headline, *result.findings))
    result = convergence(model, 10, [1], warmup=10, replications=5)
    assert all("at time 10" in text for text in (result.headline, *result.findings))


def test_a_statistic_that_comes_later_is_not_taken_for_a_misspelt_one():
    def setup(world):
        world.spawn(A)
        world.at(1, lambda world: world.observe("A.cost", 3))  # Much like A.count.

    result = ladder(Model([], setup), 2, engines="naive", statistics="A.cost.mean", replications=2)
    assert result.rows[0].mean == 3


def settling(pace):
    """A level that rises towards 100, under noise with a standard deviation of 1."""

    def setup(world):
        agent = world.spawn(A)

        def draw(world):
            agent.n = world.random.normal(100 * (1 - exp(-world.now / pace)), 1)

        world.every(1, draw)

    return Model([], setup, measures={"level": lambda world: world.agents(A)[0].n})


def test_an_automatic_warm_up_suits_the_slowest_set_up_and_is_plotted():
    result = compare(settling, 300, vary={"pace": [2, 8]}, warmup="auto", replications=5)
    # The bias falls below the noise of a batch of 20 values near 8 ln(100 / 0.22) = 49.
    assert 30 <= result.warmup <= 150
    assert [row.mean for row in result.rows] == pytest.approx([100, 100], abs=0.2)
    assert f"MSER-5 chose a warm-up of {result.warmup:g}" in str(result)
    assert f"settles at {result.warmup:g}" in result.plot().axes[0].get_xlabel()
    again = compare(settling, 300, vary={"pace": [2, 8]}, warmup=result.warmup, replications=5)
    assert result.rows == again.rows


def test_a_run_that_never_settles_is_refused_a_warm_up():
    with pytest.raises(ModelError, match="too short to choose a warm-up"):
        convergence(settling(500), 100, [1], warmup="auto", replications=2)


@pytest.mark.slow
@pytest.mark.parametrize("study", [ladder, lambda m: convergence(m, 1, [1, 0.5], replications=5)])
def test_a_notebook_shows_findings_tables_and_plots_and_saves_the_report(study, tmp_path):
    model = by_engine(1, 2, 2, 2)
    model.measures["<b>"] = model.measures.pop("stock")
    result = study(model)
    cell = result._repr_html_()
    assert cell.count("<img") == 2 and "<table" in cell and "lie on top of each other" in cell
    assert "&#39;&lt;b&gt;&#39;" in cell and "'<b>'" not in cell
    assert result.plot().axes[0].get_ylabel() == "<b>"

    result.save_report(path := tmp_path / "report.html")
    result.save_report(path)
    assert "Time is continuous; only the targets of exclusive" in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8") + "My own remarks.", "utf-8")
    with pytest.raises(EvsimError, match="has been edited"):
        result.save_report(path)


def test_curves_that_coincide_have_their_markers_at_different_times():
    model = Model([], lambda world: world.spawn(Agent), measures={"n": lambda world: 1})
    lines = ladder(model, 100, replications=2).plot().axes[0].get_legend_handles_labels()[0]
    assert len({line.get_markevery() for line in lines}) == len(lines) == 5
