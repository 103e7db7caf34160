import copy
import gzip
import json
import random
import re
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from evsim import (
    Agent,
    Box,
    EvsimError,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    replay,
    save_checkpoint,
)
from evsim.cli import main
from evsim.scenarios import atm, hospital, life, sheep
from evsim.view import cell
from evsim.view.replay import document
from evsim.view.replay.catalog import plain
from evsim.view.replay.records import PageRecord
from tests.view.replay import environments


class Frame(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag == "iframe"
        self.page = dict(attributes)["srcdoc"]


def unpacked(page):
    return json.loads(gzip.decompress(b64decode(re.search(r'gzip">([^<]*)', page)[1])))


def in_cell(made):
    (frame := Frame()).feed(made._repr_html_())
    return unpacked(frame.page)


def chunk_of(made):
    ((chunk,),) = (run["chunks"] for run in in_cell(made)["runs"])
    return chunk


def assert_shows(made, result, start=0):
    chunk = chunk_of(made)
    assert (chunk["from"], chunk["to"]) == (start, result.until)
    shown = {row[0]: PageRecord(*row) for row in chunk["records"]}
    wanted = [r for r in result.trace if r.end is None or r.end > start or r.decided >= start]
    assert wanted and sorted(shown) == [record.id for record in wanted]
    for record in wanted:
        told = shown[record.id]
        assert (told.source, tuple(told.targets)) == (record.source, record.targets)
        assert (told.start, told.end) == pytest.approx((record.start, record.end), abs=1e-5)
    for name, values in result.series.items():
        kept = [v for v, time in zip(values, result.series["time"], strict=True) if time >= start]
        assert chunk["series"][name][-len(kept) :] == [*map(plain, kept)]


class Counter(Agent):
    count: float = 0


def counting(effect):
    row = Row(Counter, Interaction(name="Count", duration=1, effect=effect))
    return Model([row], lambda world: world.spawn(Counter), Box(3, 3))


def test_it_is_the_page_of_the_command(tmp_path):
    options = {"seed": 3, "step": 0.5, "every": 2, "start": 2}
    made = replay(sheep.model(side=8), 6, ["naive:fixed", "event"], region=(0, 0, 5, 5), **options)
    made.save(tmp_path / "new" / "a.html")
    words = "view sheep --set side=8 --until 6 --engines naive:fixed,event --seed 3 --step 0.5"
    words += " --every 2 --from 2 --region 0,0,5,5 --out"
    assert CliRunner().invoke(main, [*words.split(), str(tmp_path / "b.html")]).exit_code == 0
    ours, theirs = (unpacked((tmp_path / name).read_text()) for name in ("new/a.html", "b.html"))
    assert ours["runs"] == theirs["runs"] == in_cell(made)["runs"]
    assert repr(made) == "<Replay of naive:fixed and event(end) from 2 to 6>"


def test_saving_replaces_only_an_earlier_page(tmp_path):
    made, path = replay(atm.model(), 3), tmp_path / "a.html"
    made.save(path)
    made.save(str(path))
    path.write_text("my notes")
    with pytest.raises(EvsimError, match="is not a replay page"):
        made.save(path)


def test_the_seed_repeats_a_model_that_draws_from_pythons_generator():
    model = counting(lambda s, t, world: setattr(s, "count", random.random()))
    a, b, c = (chunk_of(replay(model, 3, seed=seed))["changes"] for seed in (1, 1, 2))
    assert a == b != c


def test_a_cell_has_a_limit_and_names_the_cure(monkeypatch):
    monkeypatch.setattr(cell, "MOST_CELL_BYTES", 100_000)
    shown = replay(atm.model(), 3)._repr_html_()
    assert "at most 0.1 MB" in shown and ".save(" in shown and "iframe" not in shown


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replay(atm.model, 5), "Call it first"),
        (lambda: replay(Simulation(atm.model()), 5), r"simulation.replay\(\)"),
        (lambda: replay(atm.model(), 5, "naive,single,event"), "from 1 to 2 engines"),
        (lambda: replay(atm.model(), 5, "evnt"), "Did you mean 'event'"),
        (lambda: replay(atm.model(), 5, start=-1), "^start must be zero or more"),
        (lambda: replay(atm.model(), 5, start=5), "nothing to show"),
        (lambda: replay(atm.model(), 5, seed=-1), "The seed must"),
        (lambda: replay(atm.model(), 5, region=(0, 0, 1, 1)), "no space"),
        (lambda: replay(atm.model(), 5, every=1e-6), "Add every=0.005"),
        (lambda: Simulation(atm.model()).replay(), "has not run yet"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(EvsimError, match=message):
        call()


def test_a_run_that_is_too_large_is_cured_with_arguments(monkeypatch):
    monkeypatch.setattr(document, "MOST_EVENTS", 50)
    with pytest.raises(EvsimError, match=r"start=0, until=\d.*region=\(X0,Y0,X1,Y1\)"):
        replay(atm.model(), 100)
    simulation = Simulation(atm.model())
    with pytest.raises(EvsimError, match="where the simulation now stands"):
        simulation.replay(100)
    assert simulation.run(100) == Simulation(atm.model()).run(100)


@pytest.mark.slow
def test_importing_evsim_loads_none_of_it():
    code = "import evsim, sys; assert not {'evsim.view', 'matplotlib'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


# A simulation's own.


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("options", [{}, {"engine": "naive", "step": 0.5, "schedule": "fixed"}])
def test_the_run_so_far(trace, options):
    def new(trace):
        return Simulation(hospital.model(), seed=4, every=2, trace=trace, warmup=3, **options)

    simulation = new(trace)
    simulation.run(5)
    simulation.run(20)
    simulation.world.ledger.waits("Care")
    assert_shows(simulation.replay(), new(True).run(20))
    assert_shows(simulation.replay(10), new(True).run(10))
    assert simulation.run(30) == new(trace).run(30)


@pytest.mark.parametrize("model", [hospital.model, environments.hall, lambda: sheep.model(side=8)])
def test_going_on_leaves_the_simulation_as_run_would(model):
    simulation, other = (Simulation(model(), trace=True) for _ in range(2))
    assert_shows(simulation.replay(2.5), other.run(2.5))
    assert_shows(simulation.replay(7, start=3.5), other.run(7), start=3.5)
    assert simulation._evsim.kernel.observers == []
    assert_shows(simulation.replay(9, start=0), other.run(9))
    assert simulation.run(12) == other.run(12) == copy.deepcopy(simulation).result()


def test_going_on_reads_each_measure_once_at_each_sample():
    calls = []
    model = Model([], measures={"calls": lambda world: calls.append(world.now) or len(calls)})
    assert chunk_of(Simulation(model).replay(3))["series"]["calls"] == [1, 2, 3, 4]


def test_a_changed_simulation_is_recorded_as_it_goes_on_and_never_repeated():
    simulation = Simulation(atm.model(), trace=True)
    simulation.run(10)
    machine = simulation.world.spawn(atm.Machine)
    with pytest.raises(ModelError, match="ends with other"):
        simulation.replay()
    made = simulation.replay(40)
    assert_shows(made, simulation.result(), start=10)
    assert any(machine.id in PageRecord(*row).targets for row in chunk_of(made)["records"])
    with pytest.raises(ModelError, match=r"used at time 10.*replay\(until\) in place of"):
        simulation.replay()


def test_a_change_that_leaves_no_mark_by_the_end_is_refused_too():
    simulation = Simulation(life.model(size=4, density=0), trace=True)
    simulation.run(1)
    cell = simulation.world.agents(life.Cell)[0]
    cell.on = True  # It dies of loneliness before the next sample.
    assert simulation.run(4) == Simulation(life.model(size=4, density=0), trace=True).run(4)
    with pytest.raises(ModelError, match="used at time 1"):
        simulation.replay()


def test_the_time_before_the_world_was_read_is_shown():
    simulation = Simulation(atm.model())
    simulation.run(10)
    assert simulation.world.count(atm.Machine) == 2
    simulation.run(20)
    assert_shows(simulation.replay(10), Simulation(atm.model(), trace=True).run(10))
    with pytest.raises(ModelError, match="used at time 10"):
        simulation.replay(10.5)
    simulation.world.spawn(atm.Machine)
    with pytest.raises(ModelError, match="ends with other"):
        simulation.replay(10)


def test_the_repeat_that_is_shown_is_the_one_that_was_checked():
    tosses = iter([1, 1, 2])  # As from a generator of the model's own, which agrees by chance.
    row = Row(Counter, Interaction(name="Count", duration=1))
    simulation = Simulation(Model([row], lambda world: world.spawn(Counter, count=next(tosses))))
    simulation.run(3)
    assert chunk_of(simulation.replay())["changes"] == [[0, 0, "count", 1]]


def test_a_variable_that_has_changed_since_is_noticed_with_no_trace_and_no_measure():
    gain = 1
    simulation = Simulation(counting(lambda s, t, world: setattr(s, "count", s.count + gain)))
    simulation.run(3)
    assert chunk_of(simulation.replay())["changes"][-1] == [0, 3, "count", 3]
    gain = 2
    with pytest.raises(ModelError, match="ends with other agents"):
        simulation.replay()


def test_another_generator_is_noticed_and_left_where_it_was():
    simulation = Simulation(counting(lambda s, t, world: setattr(s, "count", random.random())))
    simulation.run(3)
    before = random.getstate()
    with pytest.raises(ModelError, match=r"other than world\.random"):
        simulation.replay()
    assert random.getstate() == before
    assert simulation.replay(5)


def test_a_copy_has_no_past_but_goes_on():
    simulation = Simulation(atm.model(), trace=True)
    simulation.run(10)
    other = copy.deepcopy(simulation)
    with pytest.raises(ModelError, match="loaded or copied"):
        other.replay()
    assert_shows(other.replay(20), simulation.run(20), start=10)


@pytest.mark.parametrize("method", ["effect", "trigger"])
def test_a_run_that_an_error_stopped_is_shown_up_to_it(method):
    fails = {method: lambda s, t, world: 1 / (world.now - 3) != 0}
    row = Row(Counter, Interaction(name="Count", duration=1, **fails))
    simulation = Simulation(Model([row], lambda world: world.spawn(Counter)))
    with pytest.raises(ZeroDivisionError):
        simulation.run(9)
    assert chunk_of(made := simulation.replay())["to"] == 3
    assert "stopped early" in made.notices[0] and "ZeroDivisionError" in made.notices[0]


@pytest.mark.slow
def test_compiled():
    pytest.importorskip("numba")
    result = Simulation(sheep.model(), trace=True).run(4)
    assert_shows(made := replay(sheep.model(), 4, compiled=True), result)
    assert "--" not in made.notices[0]
    assert_shows(Simulation(sheep.model(), trace=True, compiled=True).replay(4), result)
    simulation = Simulation(sheep.model(), compiled=True)
    with pytest.raises(ModelError, match="trace=True"):
        simulation.replay(4)
    simulation.run(4)
    assert_shows(simulation.replay(), result)


def test_saving_a_checkpoint_on_the_way_does_not_count_as_using_the_world(tmp_path):
    simulation = Simulation(atm.model(), trace=True)
    simulation.run(5)
    save_checkpoint(simulation, tmp_path / "a.ckpt")
    result = simulation.run(10)
    assert_shows(simulation.replay(), result)
