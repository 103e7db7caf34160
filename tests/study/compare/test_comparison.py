import os
import threading
from decimal import Decimal

import pytest

from evsim import SKIP, Agent, Interaction, Model, ModelError, Row, Simulation, World
from evsim.scenarios import atm, sheep, wolf
from evsim.study.compare import experiment
from evsim.study.compare.comparison import compare
from evsim.study.statistics import paired_difference
from tests.tiny import A, B, act


def rows(result, measure):
    return {row.rung: row for row in result.rows if row.measure == measure}


def counting(offset=0.0, noise=0.0):
    """Two agents take turns at one target: by time 3, naive counts 6 and single counts 3."""

    def setup(world):
        for family in (A, A, B):
            world.spawn(family)

    def add(source, target, world):
        target.n += 1 + (world.random.normal(0, noise) if noise else 0)

    matrix = [Row(A, act("Add", effect=add), B, when_busy=SKIP)]
    return Model(matrix, setup, measures={"n": lambda world: offset + world.agents(B)[0].n})


def final(model, **options):
    return compare(model, 3, **{"engines": ["naive", "single"], "warmup": 3, **options})


@pytest.mark.slow
def test_the_population_gap_comes_from_holding_targets():
    model = sheep.model(side=16, sheep=30)
    result = compare(model, 60, effects="start", schedules=[], replications=10, warmup=20)
    flock = rows(result, "sheep")
    assert [row.verdict for row in flock.values()] == [None, "differs", "equivalent", "equivalent"]
    assert flock["single"].difference > 0.1 * flock["naive"].mean
    assert "on naive to" in result.findings[0] and "every target is held" in result.findings[0]
    assert "the same value over times 20 to 60 on all 10 seeds" in flock["parallel"].sentence


def test_money_in_decimals_is_compared():
    model = counting()
    model.measures["cash"] = lambda world: Decimal(world.agents(B)[0].n) / 10
    assert rows(final(model), "cash")["single"].difference == pytest.approx(-0.3)


@pytest.mark.slow
def test_the_halo_is_lost_and_restored():
    result = compare(wolf.model(), 24, engines="naive,single,parallel", replications=10)
    halo = rows(result, "halo")
    assert halo["single"].difference_low > 0 > halo["parallel"].difference_high
    (story,) = [text for text in result.findings if "'halo'" in text]
    assert "is lost on single" in story and "restored on parallel" in story


def test_differences_are_paired_and_corrected_for_every_measure_and_rung():
    result = compare(atm.model(), 40, engines=["naive", "parallel", "event"], replications=4)
    queue = rows(result, "queue")
    row = queue["event(start)"]
    # Five measures, and six pairs of four rungs.
    expected = paired_difference([*zip(queue["parallel"].runs, row.runs, strict=True)], 5 * 6)
    assert (row.difference_low, row.difference_high) == (expected.low, expected.high)
    assert len(result.to_pandas()) == 5 * 4 and len(result.to_pandas("runs")) == 5 * 4 * 4


@pytest.mark.parametrize(
    ("model", "options", "verdict", "within", "words"),
    [
        (counting(), {}, "differs", False, "-3 (on every seed)"),
        (counting(), {"replications": 4}, "too few runs", None, "all change alike"),
        (counting(offset=1000), {}, "differs", True, "real, but within the margin of 50.3"),
        (counting(offset=1000), {"margin": 2}, "differs", False, "falls from 1,006"),
        (counting(noise=0.5), {"margin": 3}, "differs", None, "may be within"),
        (counting(offset=1e4, noise=30), {}, "equivalent", True, "stays within"),
        (counting(offset=200, noise=30), {}, "too few runs", None, "could be zero"),
        (counting(noise=300), {}, "too few runs", None, "margin in its own units"),
        (counting(noise=300), {"margin": {"n": 5000}}, "equivalent", True, "margin of 5,000"),
    ],
)
def test_verdicts(model, options, verdict, within, words):
    row = final(model, **options).rows[1]
    assert (row.verdict, row.within_margin) == (verdict, within)
    assert words in row.sentence and "every target is held" in row.sentence


def test_skipping_rungs_names_every_assumption_that_changed():
    result = final(counting(), engines=["naive", "event"], effects="end", replications=2)
    assert result.rows[1].assumption == (
        "only the targets of exclusive interactions are held and "
        "time is continuous and not in steps of 1"
    )
    back = final(counting(), engines=["event", "naive"], step=0.5, replications=2).rows[2]
    assert back.assumption == (
        "no target is held, time moves in steps of 0.5 and "
        "effects apply at the start of an interaction"
    )


def test_extinction_is_counted_and_survivors_do_not_pass_silently():
    class Mayfly(Agent):
        lifetime: int = 0

    class Die(Interaction):
        duration = 1

        def trigger(self, source, target, world):
            return world.now >= source.lifetime

        def effect(self, source, target, world):
            world.remove(source)

    def mean_lifetime(world):
        return sum(fly.lifetime for fly in world.agents(Mayfly)) / world.count(Mayfly)

    model = Model(
        [Row(Mayfly, Die())],
        lambda world: world.spawn(Mayfly, lifetime=world.random.choice([1, 6, 99])),
        measures={"count": lambda world: world.count(Mayfly), "lifetime": mean_lifetime},
    )
    drawn = [Simulation(model, seed=s).world.agents(Mayfly)[0].lifetime for s in range(12)]
    early, late = drawn.count(1), drawn.count(6)
    assert early and late and 99 in drawn

    result = compare(model, 9, engines=["naive", "single"], replications=12, warmup=3)
    count, lifetime = rows(result, "count")["single"], rows(result, "lifetime")["single"]
    assert (count.n, count.runs.count(0), count.extinct) == (12, early, early + late)
    assert (lifetime.missing, lifetime.gaps, lifetime.pairs) == (early, late, 12 - early)
    assert lifetime.mean == pytest.approx(sum(t for t in drawn if t > 1) / (12 - early))
    assert f"only the {12 - early} of 12 seeds" in lifetime.sentence
    assert f"Mayfly died out in {early + late} of 12 runs on naive" in result.notes[0]
    assert "In the runs that have values" in result.headline


def test_a_measure_that_one_engine_never_gives_is_not_called_equivalent():
    model = counting()
    model.measures["n"] = lambda world: 1 if world.agents(B)[0].n > 4 else None
    result = final(model)
    assert result.rows[1].verdict == "no values" and "no engines are compared" in result.headline


def test_precision_stops_on_width_and_not_on_significance():
    model = counting(noise=0.5)
    assert final(model, replications=12).rows[1].verdict == "differs"
    result = final(model, replications=12, precision=0.3)
    row = result.rows[1]
    assert (
        0.2 < max(row.difference_high - row.difference, row.difference - row.difference_low) <= 0.3
    )
    assert result.rows == final(model, replications=len(result.seeds)).rows

    capped = final(model, precision="0.1%", max_replications=20)
    assert len(capped.seeds) == 20 and "not reached for 'n'" in capped.notes[0]
    alone = final(model, engines=["naive"], precision=0.3).rows[0]
    assert alone.n > 30 and alone.high - alone.mean <= 0.3


def test_eight_replications_are_the_same_eight_on_one_worker_and_on_two(monkeypatch):
    monkeypatch.setattr(experiment, "_WORTH_A_POOL", 0)
    model = counting(noise=1)
    model.measures["process"] = lambda world: os.getpid()
    one, two = (final(model, replications=8, workers=workers) for workers in (1, 2))
    assert rows(one, "n") == rows(two, "n") and len(set(one.rows[0].runs)) == 8
    assert set(rows(two, "process")["single"].runs).isdisjoint({os.getpid()})


def test_a_short_comparison_or_an_immovable_model_stays_in_this_process(monkeypatch):
    model = counting()
    model.measures["n"] = lambda world: os.getpid()
    monkeypatch.setattr(experiment, "_WORTH_A_POOL", 1e6)
    assert final(model, workers=2).rows[1].mean == os.getpid()
    monkeypatch.setattr(experiment, "_WORTH_A_POOL", 0)
    lock = threading.Lock()
    model.measures["locked"] = lambda world: lock.locked()
    assert final(model, workers=2).rows[1].mean == os.getpid()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replications": 1}, "replications must be a whole number, 2 or more"),
        ({"workers": 1.5}, "workers must be a whole number"),
        ({"engines": []}, "at least one engine"),
        ({"warmup": 4}, "ends after the run"),
        ({"margin": "-5%"}, "above zero"),
        ({"precision": {"N ": 1}}, "names no measure"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ModelError, match=message):
        final(counting(), **options)


def test_a_family_that_comes_and_goes_has_not_died_out():
    def visit(world):
        world.after(1.5, World.remove, world.spawn(Guest))

    class Guest(Agent):
        pass

    def setup(world):
        world.spawn(Agent), visit(world), world.at(4, visit)

    model = Model([], setup, measures={"guests": lambda world: world.count(Guest)})
    assert not any(row.extinct for row in compare(model, 9, replications=2).rows)
    assert all(row.extinct == 2 for row in compare(model, 3, replications=2).rows)
