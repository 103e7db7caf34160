import csv
import random
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from evsim import EXCLUSIVE, WAIT, Agent, EvsimError, Interaction, Model, Row, compare, sweep
from tests.view.report.pages import Page

pytestmark = pytest.mark.slow  # Each sweep starts a process.


class Desk(Agent):
    pass


class Person(Agent):
    pass


class Visit(Interaction):
    occupancy, duration = EXCLUSIVE, 1

    def effect(self, source, target, world):
        world.remove(source)


def rush(desks: int = 1):
    def setup(world):
        for family in [Desk] * desks + [Person] * 12:
            world.spawn(family)

    measures = {
        "present": lambda world: world.count(Person),
        "share": lambda world: desks / world.count(Person),
        "served": lambda world: len(world.ledger.waiting_times(Visit)),
    }
    return Model([Row(Person, Visit(), Desk, when_busy=WAIT)], setup, measures=measures)


def noise(mean: float = 0.0, label: str = "x"):
    def setup(world):
        world.level = mean + world.random.normal(0, 1) * (1 + abs(mean) % 1)

    return Model([], setup, measures={label: lambda world: world.level})


def test_means_cover_the_whole_run_and_say_what_is_missing():
    result = sweep(rush, {"desks": [1, 3]}, until=20, workers=1)
    columns = ("present_mean", "share_missing", "served_last")
    found = [row[name] for row in result.rows for name in columns]
    assert found == pytest.approx([78 / 20, 0.4, 12, 30 / 20, 0.8, 12])
    assert "over times 0 to 20" in result.headline
    assert "'share' has no value for 60% of the window on average" in result.notes[0]
    assert "'served' and 'share' never fell" in result.notes[1]
    assert result.findings[-1] == "'served_last' averages 12 in every combination that has it."


def test_a_scenario_may_ask_for_a_warm_up(tmp_path):
    (path := tmp_path / "clock.py").write_text(
        "from evsim import Model\nUNTIL, WARMUP = 10, 4\n"
        "def model(): return Model([], lambda w: None, measures={'late': lambda w: w.now > 4})\n"
    )
    means = [sweep(path, warmup=t, workers=1).rows[0]["late_mean"] for t in (None, 0)]
    assert means == pytest.approx([1, 0.6])


def test_a_chosen_warm_up_is_used_plotted_and_kept(tmp_path):
    options = {"until": 100, "warmup": "auto", "workers": 1, "out": tmp_path}
    result = sweep(rush, {"desks": [1, 3]}, **options)
    assert (result.warmup, [row["present_mean"] for row in result.rows]) == (15, [0, 0])
    assert result.plot("warmup").axes[0].get_title("left") == "present: settles at 15"
    more = sweep(rush, {"desks": [1, 3]}, replications=2, **options)
    assert (more.warmup, more.rows[::2]) == (15, result.rows)
    assert any("MSER-5 chose a warm-up of 15" in note for note in more.notes)
    with pytest.raises(EvsimError, match="another sweep"):
        sweep(rush, {"desks": [1, 3]}, replications=2, **options | {"warmup": 0})


def test_a_run_too_short_to_settle_is_refused_before_a_folder_is_made(tmp_path):
    with pytest.raises(EvsimError, match="too short"):
        sweep(rush, until=10, warmup="auto", workers=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    out = tmp_path_factory.mktemp("noisy")
    (out / "mine.txt").touch()
    name = "<script>alert(1)</script>$x^$"
    options = {"fixed": {"label": name}, "replications": 12, "until": 1, "workers": 1, "out": out}
    return sweep(noise, {"mean": [0, 50.5]}, **options), name, out


def test_the_summary_has_at_least_students_interval(noisy):
    result, name, out = noisy
    rows = [row for row in result.summary if row["output"] == f"{name}_mean"]
    for row, runs in zip(rows, result.combinations, strict=True):
        values = [run[f"{name}_mean"] for run in runs]
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        assert (row["mean"], row["n"]) == (runs[0]["mean"], 12)
        assert row["run.mean"] == pytest.approx(np.mean(values))
        assert row["low"] <= low + 1e-9 and high - 1e-9 <= row["high"]
        assert row["high"] - row["low"] < 1.5 * (high - low)
    with (out / "summary.csv").open(newline="") as file:
        assert [row["low"] for row in csv.DictReader(file)] == [
            str(r["low"]) for r in result.summary
        ]
    assert "They differ by 5" in result.findings[0]


def test_one_run_each_shows_no_difference():
    result = sweep(noise, {"mean": [0, 9]}, until=1, workers=1)
    assert result.findings[0].endswith("Too few runs to tell these apart.")
    assert result.summary[0]["low"] is None


def test_the_plot_has_the_summarys_means(noisy):
    result, name, _ = noisy
    (line,) = result.plot().axes[0].lines
    means = [row["run.mean"] for row in result.summary if row["output"] == f"{name}_mean"]
    assert line.get_xydata().tolist() == [[0, means[0]], [50.5, means[1]]]


def test_names_stay_text_in_a_notebook_and_a_report(noisy, tmp_path):
    result, name, _ = noisy
    for _ in range(2):
        result.save_report(path := tmp_path / "report.html")
    for page in (Page(path.read_text("utf-8")), Page(result._repr_html_())):
        assert result.findings[0] in page.text and name in page.text
        assert {"table", "img"} <= page.tags and "script" not in page.tags
    path.write_text("mine")
    with pytest.raises(EvsimError, match="not a report"):
        result.save_report(path)


def test_a_summary_of_ones_own_is_kept(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    sweep(noise, replications=2, until=1, workers=1, out=tmp_path)
    assert Path(tmp_path, "summary-earlier-1.csv").read_text() == "mine"


def drawing(make):
    def model():
        def setup(world):
            draw = make(world)
            world.every(1, lambda world: setattr(world, "drawn", draw()))

        return Model([], setup, measures={"drawn": lambda world: getattr(world, "drawn", None)})

    return model


FIXED = np.random.default_rng(42)


def on_the_world(world, seed=42):
    world.generator = random.Random(seed)
    return world.generator.random


@pytest.mark.parametrize(
    "make", [lambda w: FIXED.random, lambda w: random.seed(42) or random.random, on_the_world]
)
def test_replications_that_repeat_one_another_are_refused(make):
    with pytest.raises(EvsimError, match=r"world\.random"):
        sweep(drawing(make), replications=2, until=2, workers=1)
    with pytest.raises(EvsimError, match=r"world\.random"):
        compare(drawing(make)(), 2, engines=["naive", "event"], replications=2)


def test_a_generator_that_follows_the_seed_is_fine():
    model = drawing(lambda world: on_the_world(world, world.random.random()))
    assert (
        len({r["drawn_last"] for r in sweep(model, replications=2, until=2, workers=1).rows}) == 2
    )


@pytest.mark.parametrize("kind", [1, Person], ids=["a number", "an object"])
def test_a_run_that_starts_again_with_a_trace_has_fresh_variables(kind):
    ticks = []

    def model(kind):
        def count(world):
            return len(ticks) + (world.now > 2 and len(world.ledger.overlapping(0, 1)))

        def setup(world):
            world.after(0.5, lambda world: ticks.append(1))

        return Model([], setup, measures={"ticks": count})

    assert sweep(model, {"kind": [kind]}, until=3, workers=1).rows[0]["ticks_last"] == 1


def test_a_statistic_covers_the_window(tmp_path):
    options = {"until": 20, "warmup": 6.5, "statistics": ["Person.lifetime.mean"], "out": tmp_path}
    result = sweep(rush, {"desks": [1, 3]}, workers=1, **options)
    # With one desk, those who leave from the warm-up on do so at 7 to 12. With three, nobody does.
    assert [row["Person.lifetime.mean"] for row in result.rows] == [9.5, None]
    assert sweep(rush, {"desks": [1, 3]}, workers=1, **options).rows == result.rows


def test_a_misspelt_statistic_is_refused_and_a_rare_one_is_not(tmp_path):
    misspelt = {"statistics": ["Visit.wiat.mean"], "until": 3}
    with pytest.raises(EvsimError, match=r"Did you mean 'Visit\.wait\.mean'"):
        sweep(rush, workers=1, out=tmp_path / "out", **misspelt)
    assert not (tmp_path / "out").exists()
    with pytest.raises(EvsimError, match=r"Did you mean 'Visit\.wait\.mean'"):
        compare(rush(), engines=["naive", "event"], **misspelt)

    def model(seen: bool = False):
        return Model([], lambda world: seen and world.observe("loss", 3))

    rows = sweep(model, {"seen": [False, True]}, statistics="loss.max", until=1, workers=1).rows
    assert [row["loss.max"] for row in rows] == [None, 3]
