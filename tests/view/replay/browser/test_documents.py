"""Unusual documents: hostile text, a folder's trace alone, and all that the format allows."""

import json

import pytest
from click.testing import CliRunner

from evsim.cli import main
from evsim.view.replay.document import describe_engine, heading
from evsim.view.replay.page import render

MARKUP = "</script><img src=x id=injected>$title<!--"
HOSTILE = f'''
"""{MARKUP}"""
from evsim import *

TEXT = {MARKUP!r}
Odd = type(TEXT, (Agent,), {{"__annotations__": {{"note": str}}, "note": TEXT}})

def model(word: str = ""):
    act = Interaction(name=TEXT, duration=1, occupancy=EXCLUSIVE)
    return Model(
        [Row(Odd, act, Odd, when_busy="skip")],
        lambda world: [world.spawn(Odd) for _ in range(3)],
        measures={{TEXT: lambda world: 1}},
        looks={{Odd: Look(label=TEXT)}},
    )
'''


def test_markup_stays_text(tab, view, tmp_path):
    (tmp_path / "odd.py").write_text(HOSTILE)
    url = view(tmp_path / "odd.py", "--until", 3, "--set", f"word=</title>{MARKUP}")
    tab.open(url + "#t=1&agent=0").press("y")
    for part in ["h1", "#summary", "#agent-name", "#fields", "#history", "#why", "#measures"]:
        tab.expect(part).to_contain_text(MARKUP)
    for part in ["#matrix", "#pending", "#looks", "#family", ".caption"]:
        tab.expect(part).to_contain_text(MARKUP)
    assert MARKUP in tab.page.title()
    tab.expect("img").to_have_count(0)


def test_a_folder_whose_scenario_is_gone(tab, view, tmp_path):
    CliRunner().invoke(main, ["run", "atm", "--until", "20", "--out", str(tmp_path / "run")])
    file = tmp_path / "run" / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"scenario": "gone.py"}))
    tab.open(view(tmp_path / "run")).seek(10).choose(1).press("y")
    tab.expect("#notices").to_contain_text("Only the trace and the measures are shown")
    tab.expect("#history").to_contain_text("'s Read")


def row(index, interaction, targets, since=0, until=None):
    words = {"reach": "", "count": "", "when_busy": "skip", "duration": "2", "priority": 0}
    held = {"occupancy": "exclusive", "holds": True, "spans": [[since, until]]}
    return (
        {"index": index, "source": 0, "interaction": interaction, "targets": targets} | words | held
    )


@pytest.fixture
def written(tmp_path):
    """An egg carries two others across the seam of a torus, and then hatches."""
    chunk = {
        **{name: [] for name in ("changes", "look_changes", "decisions", "queue", "overlaps")},
        **{"from": 0, "to": 4, "region": None, "unmarked": 0, "series": {"time": []}},
        "families": [
            {"name": name, "parents": [], "defaults": {"legs": legs}, "look": 0}
            for name, legs in (("Egg", 0), ("Hen", 2))
        ],
        "looks": [{"colour": "#0072b2", "shape": "circle", "size": None, "label": None}],
        "rows": [row(0, "Carry", [0], until=2), row(1, "Peck", [], since=2)],
        "agents": [[0, 0, 0], [1, 0, 0], [2, 0, 0], [0, 1, 3]],
        "gone": [[2, 3, 1]],
        "moves": [[n, 0, 0, 9, 2 + n, 0] for n in range(3)] + [[0, 0, 2, 3, 2, 0]],
        "records": [[0, 0, 0, 0, [1, 2], 0, 0, 2, 2, "done", None, [], [], None, 0, 0]],
    }
    document = heading("eggs", "", None) | {
        "space": {"width": 10, "height": 10, "wraps": True},
        "runs": [describe_engine("event", "end", None, 0, "random") | {"chunks": [chunk]}],
    }
    (tmp_path / "eggs.html").write_text(render(document), encoding="utf-8")
    return (tmp_path / "eggs.html").as_uri()


def test_several_targets_changing_rows_and_a_new_family(tab, written):
    tab.open(written + "#t=1&agent=0")
    tab.expect("#doing").to_have_text("Egg 0 is doing Carry on Egg 1, Egg 2 until 2.")
    assert tab.texts("#fields div") == ["legs 0", "x, y 1, 2"]  # Half of the short way round.
    assert tab.texts(".entry") == ["Carry 1"]
    roles = "sides[0].ledger.lanes.flatMap((l) => l.bars?.map((b) => [l.id, b.role]) ?? [])"
    assert sorted(tab.read(roles)) == [[0, "source"], [1, "exclusive"], [2, "exclusive"]]
    tab.seek(3).expect("#agent-name").to_have_text("Hen 0")
    assert tab.texts("#fields div") == ["legs 2", "x, y 3, 2"]
    assert tab.texts(".entry") == ["Peck 0"]
    tab.choose(2).expect("#doing").to_have_text("Egg 2 was removed at 3.")


def test_a_mistaken_address_or_id_does_no_harm(tab, written):
    tab.open(written + "#t=99&agent=77&side=5&why=x&span=-1")
    tab.expect("#time").to_have_text("4.00")
    tab.expect("#doing").to_have_text("There is no agent 77 in this run.")
    tab.choose("hen")
    assert "No agent" in tab("#find").evaluate("input => input.validationMessage")


PORTERS = """
from evsim import *

class Piano(Agent): pass
class Porter(Agent): pass

def model():
    errand = Interaction(name="Errand", duration=lambda s, t, w: (2, 5, 9, 1)[s.id])
    carry = Row(Piano, Interaction(name="Carry", duration=3, occupancy=EXCLUSIVE), Porter,
                count=2, when_busy=WAIT)

    def setup(world):
        for family in (Porter, Porter, Porter, Piano):
            world.spawn(family)
        world.at(1, World.add_row, carry)
        world.at(6, World.remove_row, "Carry")
        world.at(10, World.become, world.agents(Piano)[0], Porter)

    return Model([Row(Porter, errand, priority=-1)], setup)
"""


def test_a_run_with_reservations_and_a_changing_matrix(tab, view, tmp_path):
    (tmp_path / "porters.py").write_text(PORTERS)
    tab.open(view(tmp_path / "porters.py", "--until", 12) + "#t=3&agent=0")
    tab.expect("#doing").to_contain_text("Porter 0 is reserved for Piano 3's Carry")
    bars = "sides[0].ledger.lanes.find((l) => l.id === 0).bars.map((b) => [b.role, b.from, b.to])"
    assert tab.read(bars)[:3] == [["source", 0, 2], ["reserved", 2, 5], ["exclusive", 5, 8]]
    tab.choose(3).press("y").expect(".verdict").to_contain_text("for 2 of Porter 0, Porter 1")
    assert [len(tab.seek(time).texts(".entry")) for time in (0.5, 3, 7)] == [1, 2, 1]
    tab.seek(11).choose(3).expect("#agent-name").to_have_text("Porter 3")
