import csv
import re
from dataclasses import replace

import pytest

from evsim import EvsimError, Row, Simulation, audit, load_run
from evsim.engine.history import spool
from evsim.loading import description
from evsim.results import run_tables
from evsim.results.folder import write_run
from evsim.scenarios import hospital
from tests import ward
from tests.oracles.chaos import Thing, random_model
from tests.tiny import A, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.fixture
def saved(tmp_path):
    result = Simulation(hospital.model(beds=4), trace=True).run(40.5)
    write_run(tmp_path, {"every": 1.0}, result)
    return result


def without(text, lines):
    kept = text.splitlines(keepends=True)
    del kept[lines]
    return "".join(kept)


def nested(depth):
    return "[" * depth + "]" * depth


def test_a_folder_loads_back_as_the_same_result(tmp_path, saved, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 30)
    loaded = load_run(str(tmp_path))
    assert loaded == saved and loaded.trace[-3:] == saved.trace[-3:]
    assert loaded.to_pandas("trace").equals(saved.to_pandas("trace"))


@pytest.mark.parametrize("effects", ["end", "start"])
def test_spells_off_duty_and_resumed_records_load_back_and_pass_the_audit(tmp_path, effects):
    result = Simulation(ward.model(), effects=effects, trace=True).run(30)
    assert {r.resumes for r in result.trace} > {None}
    assert "off duty" in {r.occupancy for r in result.trace}
    write_run(tmp_path, {}, result)
    assert load_run(tmp_path) == result
    assert audit(tmp_path).violations == audit(result).violations == 0
    assert result.to_pandas("trace")["resumes"].dtype == "Int64"


def test_every_plain_value_keeps_its_type(tmp_path):
    values = [None, 1, 1.0, -2.5e-30, True, float("inf"), [1, "a"], {"k": None}, "", "1", "-1e3"]
    values += ["True", "[1]", "[x", "=1+1", "'", 'a,b\r\n"c"', "é", " 1", "1_0", 10**30, "a\rb"]
    values += [
        "01" * 3000,
        "01" * 10**5 + " alive",
        nested(10**4),
        "[" * 400,
        "1,5",
        f"[{'7' * 5000}]",
    ]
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
        ("run.json", lambda text: text.replace('"format": 3', '"format": 7'), "format 7"),
        ("trace.csv", lambda text: "\n".join(text.splitlines()[:9]), "cut short"),
        ("trace.csv", lambda text: text.replace("\n2,", "\ntwo,"), "trace.csv, line 4"),
        ("series.csv", lambda text: text + "1,2\n", "series.csv, line 44: 2 cells"),
        ("series.csv", lambda text: without(text, slice(11, None)), "10 samples, up to time 9"),
        ("series.csv", lambda text: without(text, -1), "cut short"),
        ("series.csv", lambda text: without(text, 5), "cut short or edited"),
        ("series.csv", lambda text: text[:-2], "middle of a line"),
        ("series.csv", lambda text: "", "needs the header"),
        ("series.csv", lambda text: text.replace("\n3.0,", "\n7.0,"), "out of order"),
        ("series.csv", lambda text: text.replace("\n3.0,", "\nsoon,"), "line 5: 'soon'"),
        ("series.csv", lambda text: text.replace("bed_use", "time"), "two columns"),
        ("series.csv", lambda text: text.rpartition(",")[0] + f",{nested(301)}\n", "300 deep"),
        ("series.csv", lambda text: text.rpartition(",")[0] + f",{nested(10**5)}\n", "300 deep"),
        ("trace.csv", lambda text: without(text, 3), "line 4: the id should be 2"),
        ("trace.csv", lambda text: text.replace(",done,", ",fine,"), "'fine' is not one of"),
        ("run.json", lambda text: nested(10**5), "nested more than 300 deep"),
        ("run.json", lambda text: "[]", "lacks 'format'"),
        ("run.json", lambda text: text.replace(": 40.5", ': "long"'), "'reached' cannot be"),
        ("run.json", lambda text: text.replace('"done": ', '"done": -', 1), "'outcomes' cannot"),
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
        return simulation._evsim.kernel.ledger.history.entries, answers

    _, in_memory = run()
    monkeypatch.setattr(spool, "IN_MEMORY", 7)
    entries, on_disk = run()
    assert on_disk == in_memory and len(entries._recent) < 7 < len(entries)


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_folder_that_a_spreadsheet_has_saved_reads_the_same(tmp_path, saved, delimiter):
    for path in tmp_path.glob("*.csv"):
        header, *rows = csv.reader(path.read_text().splitlines())
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
        with path.open("w", newline="") as file:
            top = [["Ward 3", ""], [], [header[0].upper(), *header[1:]]]
            csv.writer(file, delimiter=delimiter).writerows(top + rows)
    assert load_run(tmp_path) == saved


@pytest.mark.parametrize(
    "rewrite", [lambda cells: ", ".join(cells), lambda cells: ",".join([*cells[::-1], ""])]
)
def test_columns_may_be_spaced_or_moved(tmp_path, saved, rewrite):
    for path in tmp_path.glob("*.csv"):
        rows = csv.reader(path.read_text().splitlines())
        path.write_text("".join(f"{rewrite(row)}\n" for row in rows))
    assert load_run(tmp_path) == saved


@pytest.mark.parametrize("name", [" n", "Time", "a;b", "two\nlines"])
def test_any_name_of_a_measure_comes_back(tmp_path, name):
    result = simulate([], A, measures={name: lambda world: " 1"}).run(1)
    write_run(tmp_path, {}, result)
    assert load_run(tmp_path) == result


def test_the_last_line_needs_no_line_break(tmp_path, saved):
    for path in tmp_path.iterdir():
        path.write_text(path.read_text().rstrip())
    assert load_run(tmp_path) == saved


@pytest.mark.parametrize("every", [0.1, 1 / 3, 0.7, 5])
@pytest.mark.parametrize("until", [0, 0.3, 2.1, 7])
def test_every_length_of_series_is_accepted(tmp_path, every, until):
    result = Simulation(hospital.model(), every=every, trace=True).run(until)
    write_run(tmp_path, {"every": every}, result)
    assert load_run(tmp_path) == result


def test_a_partial_run_may_lack_its_last_sample_and_no_other(tmp_path):
    whole = Simulation(hospital.model(), trace=True).run(5)
    for kept in (5, 4):
        (out := tmp_path / str(kept)).mkdir()
        series = {name: values[:kept] for name, values in whole.series.items()}
        write_run(out, {"every": 1}, replace(whole, series=series, partial=True))
    assert load_run(tmp_path / "5").series["time"] == [0, 1, 2, 3, 4]
    with pytest.raises(EvsimError, match="cut short"):
        load_run(tmp_path / "4")


def test_a_trace_that_lost_only_kept_records_is_refused(tmp_path):
    result = simulate([Row(A, act("Work"))], A).run(1.5)
    kept = replace(result.trace[0], id=len(result.trace), occupancy="kept")
    result = replace(result, trace=[*result.trace, kept])
    write_run(tmp_path, {}, result)
    (tmp_path / "trace.csv").write_text(without((tmp_path / "trace.csv").read_text(), -1))
    with pytest.raises(EvsimError, match="records, but run.json counts"):
        load_run(tmp_path)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (description, "LARGEST_DESCRIPTION", "larger than"),
        (run_tables, "LONGEST_LINE", "at most 20"),
    ],
)
def test_sizes_are_limited(tmp_path, saved, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(EvsimError, match=message):
        load_run(tmp_path)


def test_writing_never_replaces_a_run(tmp_path, saved):
    with pytest.raises(EvsimError, match="already exists"):
        write_run(tmp_path, {}, Simulation(hospital.model(), trace=True).run(1))
    assert load_run(tmp_path) == saved


def test_an_audit_refuses_a_folder_whose_trace_was_cut_short(tmp_path, saved):
    assert audit(tmp_path).records == len(saved.trace)
    trace = tmp_path / "trace.csv"
    trace.write_text(without(trace.read_text(), slice(-1, None)))
    with pytest.raises(EvsimError, match="cut short"):
        audit(tmp_path)
    assert audit(trace).records == len(saved.trace) - 1


def test_loading_leaves_the_limit_of_other_csv_readers_alone(tmp_path, saved):
    load_run(tmp_path)
    assert csv.field_size_limit() == 131_072


def test_padded_names_and_ids_with_a_point_read_the_same(tmp_path, saved):
    series, trace = tmp_path / "series.csv", tmp_path / "trace.csv"
    header, rest = series.read_text().split("\n", 1)
    series.write_text(f"{header.replace(',', ' ,')} \n{rest}")
    trace.write_text(re.sub(r"(?<=[,\n])(\d+)(?=,)", r"\1.0", trace.read_text()))
    assert "\n0.0," in trace.read_text() and load_run(tmp_path) == saved
