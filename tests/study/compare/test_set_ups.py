from functools import partial

import pytest

from evsim import WAIT, Model, ModelError, Row, compare
from evsim.study.compare import experiment
from tests.tiny import A, B, act


def rush(desks: int = 1, length: float = 1.0):
    """Twelve people come at once. The k-th in a line is there for k lengths."""
    visit = act("Visit", length, effect=lambda source, target, world: world.remove(source))
    return Model(
        [Row(A, visit, B, when_busy=WAIT)],
        lambda world: [world.spawn(family) for family in [B] * desks + [A] * 12],
        measures={"present": lambda world: world.count(A)},
    )


def level(mean, noise=0.0):
    """Its noise is plus or minus that much, seed by seed."""

    def value(world):
        return mean + noise * (-1) ** world._evsim.settings.seed

    return Model([], lambda world: None, measures={"cost": value})


def test_each_combination_is_compared_with_the_first_on_the_event_engine():
    result = compare(rush, 24, vary={"desks": [1, 3], "length": "1,2"}, replications=5)
    assert {row.rung: row.mean * 24 for row in result.rows} == pytest.approx(
        {
            "desks=1 length=1": 78,
            "desks=1 length=2": 156,
            "desks=3 length=1": 30,
            "desks=3 length=2": 60,
        }
    )
    assert {(row.baseline, row.engine) for row in result.rows[1:]} == {
        ("desks=1 length=1", "event")
    }
    assert result.headline == (
        "desks=3 length=1 gives the lowest 'present' over times 0 to 24, and desks=1 length=2 the "
        "highest."
    )
    assert result.best == {} and result.experiment.comparisons == 6


def test_other_parameters_and_the_engine_can_be_set():
    options = {"parameters": {"length": 0.5}, "engines": "parallel(end)", "replications": 2}
    result = compare(rush, 12, vary={"desks": [1, 12]}, step=0.25, **options)
    assert [(row.engine, row.mean) for row in result.rows] == [
        ("parallel", 3.25),
        ("parallel", 0.5),
    ]


@pytest.mark.parametrize(
    ("levels", "better", "best", "words"),
    [
        ([(100,), (80,), (90,)], "lower", "b", "b is best for 'cost' at time 0."),
        ([(100,), (80,), (90,)], {"cost": "higher"}, "a", "a is best for 'cost'"),
        ([(100,), (80,), (81,)], "lower", "b", "though within the margin of c."),
        # Both beat the first, which says nothing about which of the two is better.
        ([(100,), (60,), (62, 30)], "lower", None, "cannot yet tell whether b or c is best"),
        ([(100,), (80,), (80, 1)], "lower", None, "b and c are equally good"),
        ([(100,), (100, 50), (100, 60)], None, None, "cannot yet tell the set-ups apart"),
        ([(100,), (100,), (100, 1)], None, None, "within the margin of one another"),
    ],
)
def test_which_is_best(levels, better, best, words):
    models = {name: level(*each) for name, each in zip("abc", levels, strict=True)}
    result = compare(models, 0, better=better)
    assert result.best.get("cost") == best and words in result.headline


def test_precision_adds_runs_until_the_best_shows():
    models = {"a": level(100), "b": partial(level, 98, 8)}
    assert compare(models, 0, better="lower").best == {"cost": None}
    result = compare(models, 0, better="lower", precision=1.5)
    assert result.best == {"cost": "b"} and 110 <= len(result.seeds) <= 130
    assert result.rows[1].difference_sd == pytest.approx(8, rel=0.01)


def test_a_set_up_with_no_value_is_neither_best_nor_ruled_out():
    models = {"a": level(2), "b": level(1), "c": level(float("nan"))}
    result = compare(models, 0, better="lower", replications=5)
    assert result.rankings[0].lowest == ("b", "c") and "missing for 100%" in result.headline


class Settings:
    size = 0


def test_the_headline_names_a_statistic_that_only_one_set_up_has():
    result = compare(rush, 12, vary={"desks": [0, 1]}, statistics="Visit.wait.mean", replications=5)
    assert result.headline.startswith("No two set-ups have values of 'Visit.wait.mean' over")
    assert result.findings[0].startswith("'present' falls from 12 with desks=0 to 6.5")


def test_a_function_that_keeps_its_parameter_outside_the_model_is_compared_rightly():
    def model(size):
        Settings.size = size
        return Model([], lambda world: None, measures={"size": lambda world: Settings.size})

    result = compare(model, 0, vary={"size": [1, 2, 3]}, replications=2)
    assert [row.mean for row in result.rows] == [1, 2, 3]


def test_a_statistic_is_compared_over_the_window():
    options = {"statistics": ["Visit.wait.mean", "B.utilisation"], "replications": 5}
    result = compare(rush, 12, vary={"desks": [1, 3]}, **options)
    assert [row.mean for row in result.rows[:4]] == pytest.approx([5.5, 1.5, 1, 1 / 3])
    assert "'present'" not in result.headline
    late = compare(rush, 12, vary={"desks": [1, 3]}, warmup=2, **options)
    assert [row.mean for row in late.rows[:2]] == pytest.approx([6.5, 2.5])


@pytest.mark.parametrize("name", ["Vist.wait.mean", "Visit.wiat.mean", "Visit.wait.men"])
def test_a_misspelt_statistic_is_refused_after_five_runs(name, monkeypatch):
    tasks = []

    def noting(workers, run, some):
        tasks.extend(some)
        return enumerate(map(run, some))

    monkeypatch.setattr(experiment.Workers, "map", noting)
    with pytest.raises(ModelError, match=f"no statistic '{name}'. Did you mean 'Visit.wait.mean'"):
        compare(rush, 1, vary={"desks": [1, 3]}, statistics=name)
    assert len({seed for _, seed in tasks}) == len(tasks) == 5
    assert {str(rung) for rung, _ in tasks} == {"desks=1", "desks=3"}


def test_a_measure_that_some_set_ups_lack_is_noted():
    other = level(2)
    other.measures["extra"] = lambda world: 1
    result = compare({"a": other, "b": level(1)}, 0, replications=2)
    assert {row.measure for row in result.rows} == {"cost"}
    assert "some set-ups lack them: 'extra'" in str(result)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (rush(), {"vary": {"desks": [1, 2]}}, "the function that builds the model"),
        (rush, {}, "give vary"),
        ([rush(), rush(2)], {}, "Name each set-up"),
        ("atm", {}, "Import the scenario"),
        (rush, {"vary": ["desks"]}, "must be a mapping"),
        (rush, {"vary": {}}, "two set-ups or more"),
        (rush, {"vary": {"desk": [1, 2]}}, "Did you mean 'desks'"),
        (rush, {"vary": {"desks": [1, 2, 1]}}, "both written 1"),
        (rush, {"vary": {"desks": range(10), "length": range(6)}}, "up to 50 set-ups, not 60"),
        (rush, {"vary": {"desks": [1, 2]}, "better": {"presnt": "lower"}}, "Did you mean"),
        (rush, {"vary": {"length": [1, -1]}}, "length=-1"),
        (level, {"vary": {"noise": [1, 2]}}, "mean has no default"),
        (rush(), {"better": "lower"}, "better is for set-ups"),
        ({"a": rush(), "b": 3}, {}, "must give a Model, not 3. .in the set-up b"),
        ({1: rush(), "1": rush()}, {}, "the same name"),
        ({"a": rush(), "b": level(1)}, {}, "nothing to compare"),
    ],
)
def test_mistakes(model, options, message):
    with pytest.raises(ModelError, match=message):
        compare(model, 1, **options)
