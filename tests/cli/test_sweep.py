import json
import os
import signal
from pathlib import Path

import pytest

from tests.study.sweeping import start, started, table, wait_for, write_scenario


@pytest.mark.skipif(os.name != "posix", reason="It needs POSIX signals.")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_sweep_is_finished_by_the_same_command(evsim, tmp_path, monkeypatch, stop):
    words = "sweep", str(write_scenario(tmp_path)), "--vary", "gain=1:4:1", "--replications", "2"
    words += "--until", "5", "--workers", "1", "--out"
    evsim(*words, "serial")
    monkeypatch.setenv("GATE", str(tmp_path))
    with start("evsim", *words, "cut") as process:
        try:
            wait_for(lambda: len(started(tmp_path)) == 3)
            second = evsim(*words, "cut")
        finally:
            process.send_signal(signal.Signals[stop])
        output, _ = process.communicate(timeout=30)
    assert (second.exit_code, "is running in cut" in second.stderr) == (2, True)
    assert json.loads(Path("cut/sweep.json").read_text())["partial"]
    if stop == "SIGINT":
        assert (process.returncode, b"(PARTIAL): 2 ok, 6 pending" in output) == (130, True)
        assert [row["status"] for row in table("cut")] == ["ok", "pending"] * 2 + ["pending"] * 4
    with open("cut/runs.jsonl", "a") as journal:
        journal.write('{"combination": 2, "repl')
    Path("open").touch()
    os.rename("cut", "moved")

    assert "8 ok (2 done before)" in evsim(*words, "moved", "--workers", "2").stdout
    assert "8 ok (8 done before)" in evsim(*words, "moved").stdout
    assert len(started(tmp_path)) == 3 + 6
    assert Path("moved/results.csv").read_bytes() == Path("serial/results.csv").read_bytes()
    assert not json.loads(Path("moved/sweep.json").read_text())["partial"]


def test_another_sweeps_folder_is_refused_and_replications_can_be_raised(evsim, tmp_path):
    path = write_scenario(tmp_path)
    words = "sweep", "walk.py", "--until", "3", "--replications", "2", "--workers", "1"
    words += "--out", "out"
    evsim(*words, "--vary", "gain=1,2")
    before = table("out")
    for more, difference in [
        ("--vary gain=1,3", "its gain is [1.0, 2.0], not [1.0, 3.0]"),
        ("--vary pace=slow", "it varies gain, not pace"),
        ("--vary gain=1,2 --set pace=slow", 'its pace is "fast", not "slow"'),
        ("--vary gain=1,2 --seed 1", "its seed is 0, not 1"),
        ("--vary gain=1,2 --replications 1", "it has 2 replications"),
    ]:
        refused = evsim(*words, *more.split())
        assert (refused.exit_code, difference in refused.stderr) == (2, True), refused.stderr
    assert table("out") == before

    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    raised = evsim(*words, "--vary", "gain=1.0,2", "--replications", "3")
    assert "6 ok (4 done before)" in raised.stdout
    assert [row for row in table("out") if row["seed"] != "2"] == before
    next(tmp_path.glob("*_parts/dice.py")).write_text("def draw(world): return 1\n")
    assert "dice.py has changed" in evsim(*words, "--vary", "gain=1,2").stderr


@pytest.mark.parametrize("name", ["results.csv", "sweep.json"])
def test_a_file_that_is_not_ours_is_kept(evsim, name):
    Path(name).write_text("mine")
    refused = evsim("sweep", "atm", "--out", ".")
    assert (refused.exit_code, name in refused.stderr, Path(name).read_text()) == (2, True, "mine")


def test_failed_runs_exit_1_and_are_tried_again(evsim, scenario):
    words = "sweep", scenario("open('needed').close()"), "--vary", "size=0,1", "--out", "out"
    first = evsim(*words, "--workers", "1")
    assert first.exit_code == 1
    assert "size=1, seed 0 failed: FileNotFoundError" in first.stdout
    assert "[mine.py, line 11]" in first.stdout
    Path("needed").touch()
    second = evsim(*words)
    assert (second.exit_code, "2 ok (1 done before)" in second.stdout) == (0, True)


def test_text_stays_text_and_prints_stay_out_of_json(evsim, scenario):
    path = scenario("print('hello')", "'note': lambda world: '=2+2'")
    result = evsim("sweep", path, "--vary", "label==1+1", "--until", "2", "--out", "o", "--json")
    (row,), (cells,) = json.loads(result.stdout)["rows"], table("o")
    assert (row["label"], row["=1+1_last"], row["note_last"]) == ("=1+1", 4, "=2+2")
    assert (cells["label"], cells["'=1+1_last"], cells["note_last"]) == ("'=1+1", "4", "'=2+2")
    assert result.stderr.count("hello") == 4


@pytest.mark.slow
def test_compiled_gives_the_same_table(evsim, scenario):
    pytest.importorskip("numba")
    words = "sweep", scenario(), "--vary", "size=1,2", "--until", "3", "--workers", "1", "--out"
    assert evsim(*words, "plain").exit_code == evsim(*words, "fast", "--compiled").exit_code == 0
    assert table("plain") == table("fast")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--vary shep=1,2", "Did you mean 'sheep'?"),
        ("--set shep=1", "Did you mean 'sheep'?"),
        ("--vary engin=naive", "Did you mean 'engine'?"),
        ("--vary engine=naive,evnt", "Did you mean 'event'?"),
        ("--vary when_busy=skip,wiat", "Did you mean 'wait'?"),
        ("--vary step=1,0", "step must be more than zero"),
        ("--vary jitter=0,2", "from 0 to 1, not 2.0. (with jitter=2.0)"),
        ("--vary jitter=0,0.0", "more than once"),
        ("--vary jitter", "needs values"),
        ("--vary side=5 --vary side=6", "varied twice"),
        ("--vary side=5 --set side=6", "both set and varied"),
        ("--vary seed=1,2", "replications"),
        ("--vary side=1:1000:1 --vary sheep=1:1000:1", "this one has 1,000,000"),
        ("--replications 0", "1 or more"),
        ("--warmup soon", "a time or 'auto'"),
        ("--report absent/page.html", "no folder absent"),
        ("--workers 0", "1 or more"),
        ("--until 5 --warmup 6", "ends after the run"),
    ],
)
def test_mistakes_are_refused_before_a_folder_is_made(evsim, words, message):
    result = evsim("sweep", "sheep", *words.split(), "--out", "out")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_design_with_its_summary_and_report(evsim, scenario):
    Path("design.csv").write_text("Size\n1\n3\n")
    words = "sweep", scenario(), "--design", "design.csv", "--until", "4", "--replications", "5"
    told = evsim(*words, "--workers", "1", "--summary", "--out", "o", "--report", "o/page.html")
    assert "Means are over times 0 to 4" in told.stdout
    assert "'n_last' goes from 4 with size=1 to 12 with size=3. They differ by 8." in told.stdout
    assert "size=3" in Path("o/page.html").read_text("utf-8")
    assert (
        json.loads(evsim(*words, "--summary", "--out", "o", "--json").stdout)["summary"][0]["n"]
        == 5
    )


@pytest.mark.parametrize(
    "words",
    [
        "run --until 2",
        "sweep --until 2 --json --workers 1",
        "compare --until 2 --json --workers 1 --engines naive,event --replications 2",
        "diverge --until 2",
        "explain --agent 0 --at 2",
        "describe",
    ],
)
def test_a_model_that_asks_about_the_past_works_in_every_command(evsim, scenario, words):
    past = "len(world.ledger.overlapping(0, 1))"
    command, *rest = words.split()
    result = evsim(command, scenario(past, f"'past': lambda world: {past}"), *rest)
    assert result.exit_code == 0, result.output


def test_a_run_that_starts_again_with_a_trace_imports_its_other_files_afresh(evsim, scenario):
    Path("tally_of_ticks.py").write_text("ticks = []")
    ticks = "__import__('tally_of_ticks').ticks"
    measure = f"'ticks': lambda w: (w.now > 1 and w.ledger.overlapping(0, 1), len({ticks}))[1]"
    result = evsim("run", scenario(f"{ticks}.append(1)", measure), "--until", "2", "--json")
    assert json.loads(result.stdout)["series"]["ticks"] == [0, 2, 4]


@pytest.mark.parametrize("words", ["run", pytest.param("sweep", marks=pytest.mark.slow)])
def test_a_seed_repeats_a_model_that_uses_pythons_generator(evsim, scenario, words):
    command, *rest = words.split()
    path = scenario("source.n += __import__('random').randrange(10**9)")
    first, again, other = (
        evsim(command, path, *rest, "--until", "2", "--json", "--seed", seed).stdout
        for seed in "112"
    )
    assert first == again != other.replace('"seed": 2', '"seed": 1')
