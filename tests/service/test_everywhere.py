"""Processes in checkpoints, forks, compiled runs and views."""

import copy
import json

import pytest
from click.testing import CliRunner

from evsim import WAIT, Model, ModelError, Row, Simulation, load_checkpoint, save_checkpoint
from evsim.cli import main
from evsim.inspection.fingerprint import fingerprint
from evsim.service import Arrivals, Breakdowns, Exponential, Roster, Uniform
from tests.service.shop import Job, Machine, Work, on_duty, shop, stretches, work_row
from tests.tiny import ENGINES, both_ways

SCENARIO = """
from evsim import EXCLUSIVE, QUEUE, Agent, Interaction, Model, Row
from evsim.service import Arrivals, Breakdowns, Exponential, Roster, Uniform

class Car(Agent): pass
class Pump(Agent): pass

def model(rate=0.0, pumps=1, fill=2.0):
    class Fill(Interaction):
        occupancy = EXCLUSIVE
        duration = Uniform(fill, fill)
        def effect(self, source, target, world): world.remove(source)

    return Model(
        [Row(Car, Fill(), Pump, when_busy=QUEUE, patience=Exponential(5))],
        measures={"pumps": lambda world: world.count(Pump)},
        processes=[
            Arrivals(Car, rate),
            Roster(Pump, [(0, pumps), (20, 0)], repeat=24),
            Breakdowns(Pump, Exponential(5000), 2, "busy"),
        ],
    )
"""


def everything(size=1.0):
    return [
        Arrivals(Job, [(0, 2), (3, 0)], repeat=5, fields={"size": Exponential(size)}),
        Arrivals(Job, gap=Uniform(1, 3), fields=lambda world: {"urgency": 1}),
        Arrivals(Job, times=[0, 4, 4, 9]),
        Roster(Machine, [(0, 3), (2, 1), (4, 2)], repeat=6),
        Breakdowns(Machine, Exponential(3), Uniform(0, 1), "busy"),
        Breakdowns(Machine, 4, 1),
    ]


@pytest.fixture
def fork(tmp_path):
    """Run a shop with the first processes to a time, and go on with the second."""

    def saved_and_changed(before, after, time, **options):
        row = work_row()
        simulation = shop(*before, row=row, **options)
        simulation.run(time)
        save_checkpoint(simulation, path := tmp_path / f"{len([*tmp_path.iterdir()])}.ckpt")
        return load_checkpoint(path, model=Model([row], processes=after))

    return saved_and_changed


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pumps.py").write_text(SCENARIO, encoding="utf-8")

    def call(line):
        done = CliRunner().invoke(main, line.split())
        assert done.exit_code == 0, done.output
        return done.output

    return call


def births(simulation, until):
    table = simulation.run(until).to_pandas("transitions")
    return table[table["after"] == "Job"]["time"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_that_is_copied_again_and_again_equals_the_run_in_one_piece(engine):
    whole, pieces = (
        shop(*everything(), row=work_row(preempts=True), engine=engine, step=0.5) for _ in range(2)
    )
    for quarter in range(0, 48, 3):
        pieces.run(quarter / 4)
        pieces = copy.deepcopy(pieces)
    assert pieces.run(30).trace == whole.run(30).trace


def test_a_fork_takes_new_arrivals_from_its_own_time(fork):
    times = births(fork([Arrivals(Job, 0)], [Arrivals(Job, 20)], 10), 20)
    assert min(times) >= 10 and 140 < len(times) < 260
    assert max(births(fork([Arrivals(Job, 5)], [Arrivals(Job, 0)], 10), 20)) < 10
    assert births(fork([Arrivals(Job, gap=4)], [Arrivals(Job, gap=3)], 5), 11) == [4, 7, 10]
    assert births(fork([Arrivals(Job, gap=99)], [Arrivals(Job, gap=3)], 5), 9) == [5, 8]
    assert (
        births(fork([Arrivals(Job, gap=99)], [Arrivals(Job, gap=Exponential(1))], 50), 70)[0] > 50
    )
    lists = [Arrivals(Job, times=[1, 4.5, 6])], [Arrivals(Job, times=[2, 3, 7, 8])]
    assert births(fork(*lists, 5), 9) == [1, 4.5, 7, 8]
    assert births(fork(*lists, 5, engine="parallel"), 9) == [1, 5, 7, 8]


def test_a_fork_takes_a_new_roster_and_new_breakdowns(fork):
    one = Roster(Machine, 1)
    simulation = fork([one], [Roster(Machine, [(0, 3), (8, 2)])], 5)
    assert [simulation.run(t) and len(on_duty(simulation.world)) for t in (6, 9)] == [3, 2]
    simulation = fork([one, Breakdowns(Machine, 99, 1)], [one, Breakdowns(Machine, 7, 2)], 5)
    assert stretches(simulation.run(20), "breakdown") == [(7, 9), (16, 18)]


def test_a_fork_leaves_the_other_processes_alone(fork):
    changed = fork(everything(), everything(size=2), 5)
    assert births(changed, 20) == births(shop(*everything()), 20)
    assert changed.result().trace != shop(*everything()).run(20).trace


def test_a_fork_refuses_what_it_cannot_take(fork):
    with pytest.raises(ModelError, match="cannot change the clock"):
        fork([Breakdowns(Machine, 9, 1)], [Breakdowns(Machine, 9, 1, "busy")], 5)
    for other in ([], [Arrivals(Machine, 1)], [Roster(Job, 1)]):
        with pytest.raises(ModelError, match="same space, measures, rows, updates and processes"):
            fork([Arrivals(Job, 1)], other, 5)


@pytest.mark.slow
def test_resume_sets_parameters_of_processes_and_distributions(cli):
    cli("run pumps.py --until 5 --out first --checkpoint a.ckpt")
    cli("resume a.ckpt --until 6 --set rate=2 --set pumps=4 --set fill=0.5 --checkpoint b.ckpt")
    result = load_checkpoint("b.ckpt").run(15)
    assert result.series["pumps"][-1] == 4
    assert {round(end - start, 6) for start, end in stretches(result, "Fill") if end} == {0.5}


def test_the_matrix_and_the_description_list_them(cli):
    table = json.loads(cli("matrix pumps.py --json"))
    assert table["cells"][0][0][0]["duration"] == "Uniform(low=2, high=2)"
    assert table["cells"][0][0][0]["patience"] == "Exponential(mean=5)"
    for output in (cli("matrix pumps.py"), cli("describe pumps.py")):
        text = " ".join(output.replace("**:", "").split())
        assert "Arrivals(Car) rate 0" in text
        assert "Roster(Pump) on duty: 1 from 0, 0 from 20, repeating every 24" in text
        assert "Breakdowns(Pump) up Exponential(mean=5000) of use, repair 2" in text
    assert "drawn from Uniform(low=2, high=2)" in text


def test_a_birth_has_its_process_as_the_cause():
    simulation = shop(Arrivals(Job, times=[1]), Roster(Machine, [(0, 1), (1.5, 2)]))
    table = simulation.run(1.75).to_pandas("transitions")
    assert table["name"].tolist() == ["Roster(Machine)", "Arrivals(Job)", "Roster(Machine)"]
    assert {*table["cause"]} == {"process"}


def test_a_fingerprint_follows_the_processes():
    one, same, other = (fingerprint(Model([], processes=everything(x))) for x in (1, 1, 2))
    assert one == same != other


@pytest.mark.slow
def test_a_compiled_run_takes_processes_and_refuses_scipy_by_name():
    pytest.importorskip("numba")
    row = Row(Job, Work(), Machine, when_busy=WAIT)
    model = Model([row], lambda world: world.spawn(Machine), processes=everything())
    assert both_ways(lambda compiled: Simulation(model, trace=True, compiled=compiled), 20).trace
    stats = pytest.importorskip("scipy.stats")
    drawn = Row(Job, Work(duration=stats.expon()), Machine, when_busy=WAIT)
    with pytest.raises(ModelError, match=r"cannot use the distribution expon\(\) as the duration"):
        Simulation(Model([drawn]), compiled=True)
