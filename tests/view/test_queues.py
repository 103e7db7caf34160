"""A run with queues and duty, in the matrix, the description, the timeline and the export."""

import json
import re

import pytest
from click.testing import CliRunner

from evsim import RESTART, Interaction, Model, Row, Simulation, load_run
from evsim.cli import main
from evsim.results.lanes import bars
from evsim.service import Exponential
from evsim.view.matrix import matrix_of
from tests import ward
from tests.engine.kernel.test_queues import queue
from tests.tiny import A, B, C, act


@pytest.fixture(scope="module")
def result():
    return Simulation(ward.model(), trace=True).run(20)


def evsim(*words):
    done = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_matrix_has_a_column_for_a_tuple_and_names_each_option():
    rows = [
        queue(A, act("One", after_interrupt=RESTART), (B, C, C), reserve=False, patience=3),
        queue(A, act("Two"), B, count=(1, 3), linger=Exponential(2), urgency=lambda s, t, w: 1),
        queue(A, act("Three"), B, urgency=-2, preempts=True, triage=lambda s, t, w: 1),
    ]
    model = Model(rows, lambda world: None)
    matrix = matrix_of(model)
    assert matrix.targets == ["B + C + C", "B"] and "B + C + C" in model._repr_html_()
    options = [row["summary"].partition("if busy, ")[2] for c in matrix.cells[0] for row in c]
    assert options == [
        "patience 3, reserves nothing, restarts if interrupted",
        f"urgency varies, lingers {Exponential(2)!r}",
        "triage, urgency -2, pre-empts",
    ]


def test_the_description_tells_of_the_queues():
    told = evsim("describe", ward.__file__)
    for words in (
        "| source | on Nurse + Room | on Nurse |",
        "on one Nurse and one Room together",
        "It reserves targets as they come free",
        "goes on for what was left",
        "with an urgency of 1. But first it pre-empts",
        "**Room**: Treat by Routine.",
        "Waiters go by urgency",
    ):
        assert words in told
    assert "pre-empts" not in evsim("describe", ward.__file__, "--engine", "naive")


def test_a_spell_has_a_bar_and_a_tuple_names_its_lanes(result):
    spells = [bar[:3] for bar in bars(result.trace, 20) if bar.role == "off duty"]
    assert spells == [(4.5, 9, 0), (5, 8, 1)]
    figure = result.timeline()
    lanes = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert lanes[:4] == ["Nurse 0", "Nurse 1", "Room 2", "Routine 3"]
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert "off duty" in legend and "forbidden overlap" not in legend


def test_the_export_has_spells_and_resumed_records(result, tmp_path):
    result.to_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [e["name"] for e in events if e.get("cat") == "off duty"] == [
        "break (off duty)",
        "off (off duty)",
    ]
    assert {
        e["args"]["record"]: e["args"]["resumes"] for e in events if "resumes" in e["args"]
    } == {5: 1}


def test_a_folder_from_before_keyed_numbers_is_never_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr("evsim.view.plots.series.plot_run", lambda *arguments: None)  # Speed.
    folder, page = tmp_path / "run", tmp_path / "page.html"
    evsim("run", "atm", "--until", 2, "--out", folder)
    assert json.loads(evsim("view", folder, "--out", page, "--json"))["notices"] == []
    stored = load_run(folder)
    about = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(about | {"format": 2}))
    assert load_run(folder) == stored
    (notice,) = json.loads(evsim("view", folder, "--out", page, "--json"))["notices"]
    assert "a seed gave other random numbers" in notice


def test_the_description_gives_a_pathway_in_its_order():
    def route(scenario):
        return re.findall(r"(?m)^\d+\. .*", evsim("describe", scenario))

    prepare, operate, release, recover, leave, rescue, *_ = route("theatre")
    assert prepare.startswith("1. **Prepare**, on one Surgeon and one Theatre together.")
    assert operate.startswith("2. **Operate**.") and release == "3. It releases the Surgeon."
    assert "As it starts, it releases the Theatre." in recover
    assert leave == "5. It leaves the world."
    assert "It holds its targets, and the Theatre after its end" in rescue
    assert route("clinic")[3] == "4. Go to 5 with a chance of 0.6, and otherwise to 6."
    buy, again, _, later, *_ = route("callcentre")
    assert buy.endswith("If its patience runs out, go to 2. Once it is done, go to 5.")
    assert again == "2. Go to 4 with a chance of 0.3, and otherwise to 3."
    assert later.startswith("4. **BuyLater**") and later.endswith("Once it is done, go to 1.")


def test_the_matrix_says_where_a_parallel_target_can_be_busy():
    def summary(occupancy):
        use = Interaction(name="Use", duration=1, occupancy=occupancy)
        (((told,),),) = matrix_of(Model([Row(A, use, B, when_busy="queue")])).cells
        return told["summary"]

    assert summary("exclusive").endswith("exclusive, queues if busy")
    assert summary("parallel").endswith("parallel, queues if busy on the single engine")
