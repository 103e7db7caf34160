import pytest

from evsim import EvsimError, Row, Simulation, load_run
from evsim.engine import spool
from evsim.scenarios import hospital
from evsim.store.folder import write_run
from tests.oracles.chaos import Thing, random_model
from tests.tiny import A, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.fixture
def saved(tmp_path):
    result = Simulation(hospital.model(beds=4), trace=True).run(40.5)
    write_run(tmp_path, {}, result)
    return result


def test_a_folder_loads_back_as_the_same_result(tmp_path, saved, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 30)
    loaded = load_run(str(tmp_path))
    assert loaded == saved and loaded.trace[-3:] == saved.trace[-3:]
    assert loaded.to_pandas("trace").equals(saved.to_pandas("trace"))


def test_every_plain_value_keeps_its_type(tmp_path):
    values = [None, 1, 1.0, -2.5e-30, True, float("inf"), [1, "a"], {"k": None}, "", "1", "-1e3"]
    values += ["True", "[1]", "[x", "=1+1", "'", 'a,b\r\n"c"', "é", " 1", "1_0", 10**30, "a\rb"]
    measures = {f"={n}": (lambda w, v=value: v) for n, value in enumerate(values)}
    result = simulate([Row(A, act("@odd, name"))], A, measures=measures).run(2)
    write_run(tmp_path, {}, result)
    loaded = load_run(tmp_path)
    assert loaded == result and repr(loaded.series) == repr(result.series)


def test_a_folder_that_an_editor_has_saved_reads_the_same(tmp_path, saved):
    for path in tmp_path.iterdir():
        text = path.read_text().replace("\n", "\r\n\r\n")
        text = text.replace("True", "TRUE") if path.suffix == ".csv" else text
        path.write_bytes(text.encode("utf-8-sig"))
    assert load_run(tmp_path) == saved


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("run.json", lambda text: text[:50], "run.json is damaged"),
        ("run.json", lambda text: text.replace('"format": 1', '"format": 7'), "format 7"),
        ("trace.csv", lambda text: "\n".join(text.splitlines()[:9]), "cut short"),
        ("trace.csv", lambda text: text.replace("\n2,", "\ntwo,"), "trace.csv, line 4"),
        ("series.csv", lambda text: text + "1,2\n", "series.csv, line 44: 2 cells"),
    ],
)
def test_damage_is_named(tmp_path, saved, name, edit, message):
    (tmp_path / name).write_text(edit((tmp_path / name).read_text()))
    with pytest.raises(EvsimError, match=message):
        load_run(tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_a_trace_on_disk_equals_one_in_memory(seed, monkeypatch):
    def run():
        simulation = Simulation(random_model(seed), seed=seed, trace=True)
        early, ledger = simulation.run(9), simulation.world.ledger
        answers = (
            early,
            simulation.run(30),
            ledger.mean_count(Thing, 2, 9),
            ledger.overlapping(3, 8),
        )
        return simulation._kernel.ledger.history.entries, answers

    _, in_memory = run()
    monkeypatch.setattr(spool, "IN_MEMORY", 7)
    entries, on_disk = run()
    assert on_disk == in_memory and len(entries._recent) < 7 < len(entries)
