import json
import shlex
from pathlib import Path

import pytest

from evsim import Simulation, audit
from evsim.loading import template
from evsim.loading.scenario import load_scenario
from tests.tiny import both_ways


def test_the_next_commands_work(evsim):
    said = evsim("new", "my bees").stdout
    assert Path("my bees.py").read_bytes() == Path(template.__file__).read_bytes()
    commands = [shlex.split(line, comments=True) for line in said.splitlines()[2:]]
    assert [words[1] for words in commands] == ["run", "view", "matrix", "compare"]
    brief = {"matrix": [], "compare": ["--until", "2", "--replications", "2", "--json"]}
    for _, command, file in commands:
        assert evsim(command, file, *brief.get(command, ["--until", "2"])).exit_code == 0


def test_the_service_template_queues_through_a_gap_in_its_roster(evsim):
    assert "--template service" in evsim("new", "bees").stderr
    evsim("new", "bank", "--template", "service")
    result = Simulation(load_scenario("bank.py").build({}), trace=True).run(480)
    starts = [r.start for r in result.trace if r.interaction == "Advise" and r.start is not None]
    assert starts.count(300) == 2 and not any(240 <= start < 300 for start in starts)


@pytest.mark.slow
def test_the_template_teaches_both_occupancies_and_compiles(evsim):
    evsim("new", "bees")
    model = load_scenario("bees.py").build({})

    def build(compiled):
        return Simulation(model, trace=True, compiled=compiled)

    result = both_ways(build, 60)
    assert {r.occupancy for r in result.trace if r.targets} == {"exclusive", "parallel"}
    assert result.series["honey"][-1] == result.outcomes["Unload"]["done"] > 0
    assert max(result.series["queueing"]) > 0
    assert audit(result).violations == 0


@pytest.mark.parametrize("name", ["mine", "mine.py"])
def test_it_never_overwrites(evsim, name):
    Path("mine.py").write_text("precious")
    result = evsim("new", name)
    assert (result.exit_code, Path("mine.py").read_text()) == (2, "precious")
    assert "already exists" in result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "no file"), ("a/", "no file"), ("queue", "my_queue"), ("absent/x", "Cannot write")],
)
def test_bad_names(evsim, name, message):
    result = evsim("new", name)
    assert result.exit_code == 2 and message in result.stderr
    assert not list(Path().iterdir())


def test_matrix(evsim):
    evsim("new", "bees")
    table = json.loads(evsim("matrix", "bees.py", "--set", "bees=3", "--json").stdout)
    assert (table["format"], table["parameters"]["bees"]) == (1, 3)
    assert (table["sources"], table["targets"]) == (["Bee"], [None, "Hive", "Flower"])
    (fly,), (unload,), (sip,) = table["cells"][0]
    assert (fly["duration"], unload["occupancy"], sip["patience"]) == ("0.5", "parallel", "3")
    assert evsim("matrix", "bees.py", "--set", "bes=3").exit_code == 2


def test_a_wide_matrix_keeps_its_words_whole(evsim):
    Path("wide.py").write_text(
        "from evsim import *\n"
        "kinds = [type(f'Family{n}', (Agent,), {}) for n in range(9)]\n"
        "act = lambda n: Interaction(name=f'[red]Meet{n}', duration=1, occupancy=EXCLUSIVE)\n"
        "rows = [Row(kinds[0], act(n), k, when_busy='skip') for n, k in enumerate(kinds)]\n"
        "model = lambda: Model(rows, id)\n"
    )
    said = evsim("matrix", "wide.py").stdout
    assert all(f"[red]Meet{n}" in said and f"Family{n}" in said for n in range(9))


def test_export(evsim, scenario):
    evsim("run", scenario(), "--until", "3", "--out", "run")
    assert evsim("export", "run").exit_code == evsim("export", "run", "--out", "t").exit_code == 0
    assert Path("t").read_bytes() == Path("run/trace.json").read_bytes()
    assert sum(e["ph"] == "X" for e in json.loads(Path("t").read_bytes())["traceEvents"]) == 2 * 3
    before = Path("run/run.json").read_bytes()
    assert evsim("export", "run", "--out", "run/run.json").exit_code == 2
    assert Path("run/run.json").read_bytes() == before
    assert "not a run folder" in evsim("export", "absent").stderr
