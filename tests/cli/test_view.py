import json
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest


@pytest.fixture
def pages(monkeypatch):
    """The documents that were made into pages."""
    from evsim.view.replay import page

    made, render = [], page.render
    monkeypatch.setattr(page, "render", lambda d: (made.append(d), render(d))[1])
    return made


def test_a_page_overwrites_only_a_page(evsim, scenario):
    name = scenario()
    Path("mine.html").write_text("my notes")
    assert json.loads(evsim("view", name, "--until", "3", "--json").stdout)["page"] == "mine-2.html"
    assert evsim("view", name, "--until", "3", "--out", "mine-2.html").exit_code == 0
    assert evsim("view", name, "--until", "3", "--out", "mine.html").exit_code == 2
    assert Path("mine.html").read_text() == "my notes"


def test_a_run_folder_gives_the_page_of_its_scenario(evsim, pages):
    options = ["--until", "9", "--seed", "3", "--set", "when_busy=skip", "--engine", "single"]
    evsim("run", "atm", *options, "--out", "runs/a")
    evsim("view", "atm", *options), evsim("view", "runs/a")
    assert pages[0] == pages[1] and pages[0]["runs"][0]["chunks"][0]["decisions"]
    assert "cannot take --seed" in evsim("view", "runs/a", "--seed", "1").stderr


@pytest.mark.parametrize("change", ["edit", "delete", "break"])
def test_a_folder_whose_scenario_is_not_the_same_shows_its_own_trace(
    evsim, scenario, pages, change
):
    evsim("run", name := scenario(), "--until", "3", "--out", "o")
    text = Path(name).read_text()
    Path(name).write_text(
        text.replace("duration = 1", "duration = 0.7" if change == "edit" else "?")
    )
    if change == "delete":
        Path(name).unlink()
    assert "not repeated" in evsim("view", "o", *["--scenario", name] * (change == "edit")).stdout
    assert [row.end for row in pages[-1]["runs"][0]["chunks"][0]["records"]] == [1, 1, 2, 2, 3, 3]


def test_a_run_that_fails_is_shown_as_far_as_it_went(evsim, scenario, pages):
    result = evsim("view", scenario("1 / (world.now - 3)"), "--until", "9")
    assert result.exit_code == 2 and Path("mine.html").exists()
    assert "ZeroDivisionError" in pages[0]["notices"][0]
    assert pages[0]["runs"][0]["chunks"][0]["to"] == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("atm --from 9 --until 3", "nothing to show"),
        ("atm --region 0,0,1,1", "no space"),
        ("sheep --region 5,5,1", "X0,Y0,X1,Y1"),
        ("sheep --engines naive,single,event", "or two side by side"),
        ("sheep --live --out x.html", "drop --out"),
        ("atm --until 1e9", "--every"),
        ("atm --scenario atm", "for a run folder"),
        (". --until 3", "not a run folder"),
    ],
)
def test_mistakes(evsim, words, message):
    result = evsim("view", *words.split())
    assert result.exit_code == 2 and message in result.stderr and not list(Path().iterdir())


def edit_run(**changes):
    run = json.loads(Path("o/run.json").read_text())
    run["parameters"] |= changes.pop("parameters", {})
    Path("o/run.json").write_text(json.dumps(run | changes))


def repeated(page):
    return bool(page["runs"][0]["chunks"][0]["decisions"])


@pytest.mark.parametrize("named", ["mine.py", "o/mine.py", "o/series.png", "atm.py"])
def test_a_folder_runs_no_file_that_it_names(evsim, scenario, pages, named):
    evsim("run", scenario(), "--until", "3", "--out", "o")
    Path(named).write_text("open('ran', 'w').close()")
    edit_run(scenario=named)
    assert "--scenario FILE" in evsim("view", "o").stdout and not Path("ran").exists()
    assert pages[0]["runs"][0]["chunks"][0]["series"]["n"] == [0, 2, 4, 6]


def test_a_named_scenario_is_checked_against_the_series_too(evsim, scenario, pages):
    def with_share(share):
        return scenario(
            measures=f"'share': lambda w: {share}, 'odd': lambda w: ({{2, 1}}, object())"
        )

    evsim("run", with_share(0.123456789), "--set", "size=3", "--until", "3.5", "--out", "o")
    assert evsim("view", "o", "--scenario", "mine.py", "--from", "1").exit_code == 0
    assert repeated(pages[0]) and not pages[0]["notices"]
    told = evsim("view", "o", "--scenario", with_share(0.123456788)).stdout
    assert "another 'share' at time 0" in told and not repeated(pages[1])
    assert "other measures" in evsim("view", "o", "--scenario", scenario()).stdout
    assert evsim("view", "o", "--scenario", "absent.py").exit_code == 2


def test_a_run_that_failed_is_repeated_up_to_its_error(evsim, scenario, pages):
    evsim("run", name := scenario("1 / (world.now - 3)"), "--out", "o")
    assert "ZeroDivisionError" in evsim("view", "o", "--scenario", name).stdout
    assert repeated(pages[0])
    assert "now stops" in evsim("view", "o", "--scenario", scenario("1 / 0")).stdout


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"parameters": {"machines": 10**9}}, "machines is far from"),
        ({"parameters": {"service": 1e-9}}, "service is far from"),
        ({"parameters": {"machines=1000000000 #": 1}}, "no parameter"),
        ({"parameters": {"machines": [1]}}, "do not fit"),
        ({"engine": "naive", "step": 1e-9}, "steps, and the limit"),
    ],
)
def test_a_folder_cannot_ask_much_of_a_bundled_scenario(evsim, pages, changes, reason):
    evsim("run", "atm", "--until", "3", "--out", "o")
    edit_run(**changes)
    assert reason in evsim("view", "o").stdout and not repeated(pages[0])


def test_a_folder_cannot_make_a_bundled_scenario_read_a_file(evsim):
    evsim("run", "traffic", "--set", "agents=0", "--until", "1", "--out", "o")
    Path("notes").write_text("CONFIDENTIAL")
    edit_run(parameters={"streets": "notes"})
    for more in ([], ["--scenario", "traffic"]):
        told = evsim("view", "o", *more).output
        assert "streets may name a file" in told and "CONFIDENTIAL" not in told


def test_the_reader_may_ask_for_an_unusual_run(evsim, pages):
    evsim("run", "atm", "--set", "machines=50", "--until", "9", "--out", "o")
    assert "add --scenario atm" in evsim("view", "o").stdout
    evsim("view", "o", "--scenario", "atm")
    assert [*map(repeated, pages)] == [False, True]


@pytest.mark.parametrize("label", ["data/a", "a.csv", "Makefile"])
def test_only_the_reader_names_a_file_for_a_parameter(evsim, scenario, pages, label):
    Path("Makefile").touch()
    evsim("run", name := scenario(), "--set", f"label={label}", "--until", "3", "--out", "o")
    assert "--set label=VALUE" in evsim("view", "o", "--scenario", name).stdout
    evsim("view", "o", "--scenario", name, "--set", f"label={label}")
    assert [*map(repeated, pages)] == [False, True]


def test_the_browser_is_not_given_the_token_on_its_command_line(evsim, monkeypatch):
    opened = {}

    def browse(url):
        opened[url] = Path(url2pathname(urlsplit(url).path)).read_text()

    monkeypatch.setattr("webbrowser.open", browse)
    monkeypatch.setattr("evsim.view.replay.server.Server.serve", lambda self: self.server_close())
    printed = json.loads(evsim("view", "atm", "--live", "--open", "--json").stdout)["url"]
    ((url, text),) = opened.items()
    assert printed.partition("token=")[2] not in url and printed in text


@pytest.mark.slow
def test_compiled_is_honoured(evsim, pages):
    options = ["sheep", "--until", "3", "--set", "side=6", "--set", "sheep=9"]
    evsim("run", *options, "--out", "flock")
    for subject in (options, ["flock"]):
        assert "This run is compiled" in evsim("view", *subject, "--compiled").stdout
    assert pages[0] == pages[1] and pages[0]["runs"][0]["compiled"]


@pytest.mark.parametrize("mode", [[], ["--live"]])
def test_a_model_that_does_not_compile_is_refused(evsim, mode):
    options = ["airport", "--set", "agents=3", "--compiled"]
    refused = evsim("view", *options, *mode)
    assert refused.exit_code == 2 and "compiled" in refused.stderr
    assert refused.stderr == evsim("run", *options).stderr
