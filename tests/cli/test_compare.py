import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from evsim import Simulation
from evsim.scenarios import atm
from evsim.study.compare import experiment
from evsim.study.statistics import estimate


def test_the_halo_forms_except_under_single(evsim):
    options = ["--until", "30", "--warmup", "10", "--replications", "3", "--schedules", "none"]
    result = evsim("compare", "wolf", *options, "--json")
    halo = {
        (e["engine"], e["effects"]): e["mean"]
        for e in json.loads(result.stdout)["estimates"]
        if e["measure"] == "halo"
    }
    assert halo.pop(("single", "start")) > 0.3
    assert len(halo) == 4 and max(halo.values()) < 0.01
    assert not list(Path().iterdir())


def test_estimates_are_over_different_runs(evsim):
    options = ["--engines", "Event", "--effects", "end", "--replications", "8", "--seed", "4"]
    evsim("compare", "atm", *options, "--until", "60", "--warmup", "10", "--out", "o")
    queue = json.loads(Path("o/compare.json").read_text())["estimates"][0]
    runs = [Simulation(atm.model(), seed=seed, trace=True) for seed in range(4, 12)]
    means = [run.run(60) and run.world.ledger.mean_waiting("Withdraw", 10) for run in runs]
    assert queue["runs"] == pytest.approx(means) and len(set(means)) == 8
    assert (queue["low"], queue["high"]) == pytest.approx(
        (estimate(means).low, estimate(means).high)
    )
    assert Path("o/compare.png").exists()
    assert evsim("compare", "atm", "--out", "o").exit_code == 2


def test_the_table_and_a_plot_that_overwrites_nothing(evsim, scenario):
    name = scenario(measures='"gone": lambda w: None, "word": lambda w: "x"')
    Path("mine-compare.png").write_text("mine")
    Path("mine-compare-2.html").write_text("mine")
    text = evsim("compare", name, "--until", "3", "--warmup", "3", "--replications", "5").stdout
    for words in ("naive", "event(end)", "6 to 6", "gone", "not numbers: word", "compare-3.png"):
        assert words in text
    assert Path("mine-compare.png").read_text() == Path("mine-compare-2.html").read_text()
    assert Path("mine-compare-3.html").exists()


def test_a_comparison_that_is_cut_short_keeps_its_finished_runs(evsim, scenario):
    name = scenario("if world.now % 1 == 0 and world.current.end: raise KeyboardInterrupt")
    result = evsim("compare", name, "--until", "3", "--workers", "1", "--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["partial"], len(summary["estimates"])) == (130, True, 2)
    assert summary["estimates"][0]["low"] is None


def test_the_report_needs_no_other_file_and_names_stay_text(evsim, scenario):
    class Page(HTMLParser):
        tags, text = [], ""

        def handle_starttag(self, tag, attributes):
            self.tags.append((tag, dict(attributes)))

        def handle_data(self, data):
            self.text += data

    name = '"><script>alert(1)</script>[bold]$x^$'
    options = ["--until", "3", "--engines", "event", "--set", f"label={name}", "--out", "o"]
    assert evsim("compare", scenario(), *options).exit_code == 0
    (page := Page()).feed(Path("o/report.html").read_text(encoding="utf-8"))
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 2
    assert all(name in i["alt"] and i["src"].startswith("data:image/png") for i in images)
    assert f"'{name}' falls" in page.text


def test_steps_with_margins_by_name(evsim, scenario):
    name = scenario(measures='"one": lambda w: 1')
    margins = ["--margin", "n=0.5", "--margin", "1 %"]
    result = evsim("compare", name, "--until", "9", "--steps", "2,0.5,1", *margins, "--out", "o")
    assert "Step 1 is the largest" in result.stdout and "CPU time" in result.stdout
    assert "Step 1 is the largest" in Path("o/report.html").read_text(encoding="utf-8")
    summary = json.loads(Path("o/compare.json").read_text())
    assert summary["margins"] == {"n": "0.5", "one": "1%"}
    assert [s["interactions"] for s in summary["convergence"]["steps"]] == [5 / 9, 1, 1]


def test_steps_cut_short_after_one_run_are_still_reported(evsim, scenario):
    name = scenario("if world.now == 1.5: raise KeyboardInterrupt")
    result = evsim("compare", name, "--until", "3", "--steps", "0.75,0.5")
    assert result.exit_code == 130 and "PARTIAL" in result.stdout and "Too few" in result.stdout


def test_an_error_on_a_worker_points_at_the_modellers_line(evsim, scenario, monkeypatch):
    monkeypatch.setattr(experiment, "_WORTH_A_POOL", 0)
    name = scenario("print('hi'); world.current.end and 1 / 0")
    result = evsim("compare", name, "--until", "3", "--workers", "2", "--json")
    assert result.exit_code == 2 and json.loads(result.stdout)["partial"]
    for words in ("ZeroDivisionError", 'mine.py", line 11', "on event(end) with seed"):
        assert words in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--steps 1,,2", "--steps takes numbers"),
        ("--steps 1,-1", "A step must be more than zero"),
        ("--steps 1 --engines naive", "leave out --engines"),
        ("--margin 0.05", "needs units"),
        ("--margin shep=3", "Did you mean 'sheep'"),
        ("--warmup soon", "a time or 'auto'"),
        ("--better lower", "add --vary"),
        ("--vary shep=1,2", "Did you mean 'sheep'"),
        ("--vary sheep", "needs values"),
        ("--vary sheep=1", "two set-ups or more"),
        ("--vary sheep=1,many", "cannot be 'many'"),
        ("--vary sheep=1,2 --vary sheep=3", "varied twice"),
        ("--vary sheep=1,2 --set sheep=3", "both set and varied"),
        ("--vary sheep=1,2 --steps 1", "leave out --steps"),
        ("--vary sheep=1,2 --engines naive,single", "on one engine"),
        ("--vary engine=naive,single", "To compare engines"),
        ("--vary sheep=1,2 --better less", "lower, higher"),
        ("--precision fine", "such as 5% or 0.5"),
    ],
)
def test_mistakes(evsim, words, message):
    result = evsim("compare", "sheep", *words.split(), "--out", "o")
    assert result.exit_code == 2 and message in result.stderr and not Path("o").exists()


def test_an_error_on_one_seed_is_reported_with_the_runs_that_finished(evsim, scenario):
    name = scenario("1 / (world._evsim.settings.seed - 5)")
    options = ["--engines", "naive,single", "--replications", "8", "--until", "2", "--out", "o"]
    result = evsim("compare", name, *options, "--workers", "1")
    summary = json.loads(Path("o/compare.json").read_text())
    assert (result.exit_code, summary["seeds"]) == (2, [0, 1, 2, 3, 4])
    assert "mine.py, line 11: ZeroDivisionError" in summary["stopped"]
    for text in (result.stdout, Path("o/report.html").read_text(encoding="utf-8")):
        for words in ("seeds 0 to 4, step 1 (PARTIAL)", "Stopped early", "on naive with seed 5"):
            assert words in text
        assert "0 to 7" not in text


def test_set_ups_from_the_command_line(evsim, scenario):
    options = ["--vary", "size=1:3:1", "--set", "label=k", "--better", "k=higher", "--until", "2"]
    result = evsim("compare", scenario(), *options, "--warmup", "2", "--out", "o")
    summary = json.loads(Path("o/compare.json").read_text())
    assert [(row["rung"], row["mean"]) for row in summary["estimates"]] == [
        ("size=1", 2),
        ("size=2", 4),
        ("size=3", 6),
    ]
    assert (summary["kind"], summary["parameters"]) == ("set-ups", {"label": "k"})
    assert summary["rankings"][0]["best"] == "size=3" and summary["spans"][0]["difference"] == 2
    assert "size=3 is best for 'k' at time 2." in result.stdout
    assert "size=3 is best" in Path("o/report.html").read_text(encoding="utf-8")


def test_a_machine_is_in_use_whether_or_not_the_engine_holds_it(evsim):
    options = ["--set", "machines=1", "--set", "rate=0.1", "--set", "fixed=true", "--until", "50"]
    options += ["--engines", "naive,parallel", "--replications", "3", "--warmup", "50", "--json"]
    rows = json.loads(evsim("compare", "atm", *options).stdout)["estimates"]
    naive, parallel = (row["mean"] for row in rows if row["measure"] == "machine_use")
    assert 0 < parallel / 2 < naive <= parallel


def test_only_the_user_or_the_scenario_sets_a_warm_up(evsim, scenario):
    def warmup(*words):
        options = ["--engines", "naive", "--until", "9", "--replications", "2", "--json"]
        return json.loads(evsim("compare", "mine.py", *options, *words).stdout)["warmup"]

    path = Path(scenario())
    assert warmup() == 0
    path.write_text(path.read_text() + "WARMUP = 4\n")
    assert (warmup(), warmup("--warmup", "0")) == (4, 0)


def test_every_name_that_a_comparison_prints_is_taken_back(evsim):
    def rows(*words):
        options = ["--until", "8", "--replications", "2", "--json"]
        found = json.loads(evsim("compare", "atm", *words, *options).stdout)["estimates"]
        return {row["rung"]: row for row in found}

    printed = rows()
    assert len(printed) == 9 and rows("--engines", ",".join(printed)).keys() == printed.keys()
    assert [*rows("--steps", "step 0.5")] == ["event(end)", "step 0.5"]
    for name, row in printed.items():
        run = json.loads(evsim("run", "atm", "--engine", name, "--until", "0", "--json").stdout)
        assert all(run[key] == row[key] for key in ("engine", "effects", "schedule"))
