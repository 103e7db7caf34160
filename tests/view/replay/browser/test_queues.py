"""Queues, reservations, resumption and duty on the page. `tests.ward` has the times."""

from click.testing import CliRunner

from evsim.cli import main
from tests import ward


def test_a_queue_stands_in_its_true_order(tab, view):
    tab.open(view(ward.__file__, "--until", 20) + "#t=7.5&agent=5")
    # Agent 4 has lost its nurse and waits in a newer record, but is still ahead.
    first, second = (tab.read(f"sides[0].space.marks.get({id})") for id in (4, 5))
    assert first["y"] == second["y"] and first["x"] < second["x"]
    tab.expect("#doing").to_have_text(
        "Routine 5 is waiting to Treat since 1.5: 4th in the queue, behind 2 more urgent; "
        "no Nurse is on duty until 8."
    )
    tab.expect(".caption").to_have_text("Now 2 waiting to Treat, 2 waiting to Rescue, 2 off duty.")
    assert tab.texts("#matrix th[scope=col]") == ["Nurse + Room", "Nurse"]
    assert tab.texts("#matrix .entry") == ["Treat 0 +2 waiting", "Rescue 0 +2 waiting"]
    tab.choose(4).expect("#doing").to_contain_text("waiting to go on with Treat since 5: 3rd in")
    tab.expect("#doing").to_contain_text("it has reserved Room 2")
    tab.choose(0).expect("#doing").to_have_text("Nurse 0 is off duty (break) until 9.")
    assert "off duty" in tab.texts("#roles li") and "off duty" in tab.texts("#looks li")


def test_lanes_events_and_why(tab, view):
    tab.open(view(ward.__file__, "--until", 20) + "#t=5&agent=4&from=0&span=20")
    lane = "sides[0].ledger.lanes.find((lane) => lane.id === 1)"
    bars = tab.read(f"{lane}.bars.map((bar) => [bar.role, bar.from, bar.to])")
    assert sorted(bars, key=lambda bar: bar[1]) == [
        ["reserved", 1, 2],
        ["exclusive", 2, 4],
        ["reserved", 4, 4.5],
        ["exclusive", 4.5, 5],
        ["off", 5, 8],
        ["exclusive", 8, 10],
        ["exclusive", 10, 13.5],
    ]
    tab.expect(".caption").to_have_text(
        "Routine 4 is interrupted in Treat; Nurse 1 goes off duty; "
        "Routine 4 begins to wait to go on with Treat."
    )
    tab.seek(10).expect(".caption").to_contain_text(
        "Routine 4 goes on with Treat on Nurse 1, Room 2"
    )
    tab.press("y").expect(".verdict").to_have_text(
        "At time 1, Routine 4 joins the queue for Treat, and reserves Nurse 1."
    )
    tab.expect("#why").to_contain_text("first in the queue")


def test_a_folder_shows_its_spells_without_its_scenario(tab, view, tmp_path):
    CliRunner().invoke(
        main, ["run", ward.__file__, "--until", "20", "--out", str(tmp_path / "run")]
    )
    tab.open(view(tmp_path / "run") + "#t=6&agent=0")
    tab.expect("#doing").to_have_text("Agent 0 is off duty (break) until 9.")
    assert tab.texts("#matrix .entry") == ["Treat 0 +2 waiting", "Rescue 0"]
