import json
from pathlib import Path
from statistics import fmean

import pytest
from scipy import stats

from evsim import Simulation
from evsim.scenarios import atm


def test_the_halo_forms_except_under_single(evsim):
    result = evsim("compare", "wolf", "--until", "30", "--replications", "3", "--json")
    halo = {
        (e["engine"], e["effects"]): e["mean"]
        for e in json.loads(result.stdout)["estimates"]
        if e["measure"] == "halo"
    }
    assert halo.pop(("single", "start")) > 0.3
    assert len(halo) == 4 and max(halo.values()) < 0.01
    assert not list(Path().iterdir())


def test_estimates_are_t_intervals_over_different_runs(evsim):
    options = ["--engines", "Event", "--effects", "end", "--replications", "8", "--seed", "4"]
    evsim("compare", "atm", *options, "--until", "60", "--warmup", "10", "--out", "o")
    queue = json.loads(Path("o/compare.json").read_text())["estimates"][0]
    runs = [Simulation(atm.model(), seed=seed).run(60) for seed in range(4, 12)]
    means = [fmean(run.series["queue"][10:]) for run in runs]
    assert queue["runs"] == means and len(set(means)) == 8
    interval = stats.ttest_1samp(means, 0).confidence_interval(0.95)
    assert (queue["low"], queue["high"]) == pytest.approx(interval)
    assert Path("o/compare.png").exists()
    assert evsim("compare", "atm", "--out", "o").exit_code == 2


def test_the_table_and_a_plot_that_overwrites_nothing(evsim, scenario):
    name = scenario(measures='"gone": lambda w: None, "word": lambda w: "x"')
    Path("mine-compare.png").write_text("mine")
    text = evsim("compare", name, "--until", "3").stdout
    for words in ("naive", "event(end)", "4 to 4", "gone", "not numbers: word", "compare-2.png"):
        assert words in text
    assert Path("mine-compare.png").read_text() == "mine"


def test_a_comparison_that_is_cut_short_keeps_its_finished_runs(evsim, scenario):
    name = scenario("if world.now % 1 == 0 and world.current.end: raise KeyboardInterrupt")
    result = evsim("compare", name, "--until", "3", "--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["partial"], len(summary["estimates"])) == (130, True, 4)
    assert summary["estimates"][0]["low"] is None
