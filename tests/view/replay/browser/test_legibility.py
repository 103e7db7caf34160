"""What the pictures show: charts, following an agent, floors, queues, resumption and shifts."""

from math import dist

import pytest

from evsim import Simulation
from evsim.bodies import Body
from evsim.scenarios import life, sheep
from tests import ward
from tests.view.replay import environments
from tests.view.replay.browser.test_bodies import BLUE, colour, go, point
from tests.view.replay.browser.test_replay import BOTH, SHEEP, run_atm

OFF_CENTRE = """(({ marks, layout, size }) => {
    const [{ x, y }, pane] = [marks.get(state.agent), layout.panes?.[marks.get(state.agent).level]];
    const middle = pane?.projection ?? { x: size.width / 2, y: size.height / 2 };
    return Math.hypot(x - middle.x, y - middle.y);
})(sides[0].space)"""


def test_a_chart_has_a_time_axis_and_a_value_on_hover(tab, view):
    tab.record_text().open(view(*BOTH) + "#t=12.5")
    assert {"time", "0", "20", "40", "60"} <= set(tab.painted(".plot canvas"))
    tab.expect("#sampled").to_have_text("as sampled at 12")
    naive, event = (run_atm(engine).series for engine in ("naive", "event"))
    sample = event["queue"].index(max(event["queue"]))
    time, width = event["time"][sample], tab(".plot").first.bounding_box()["width"]
    tab(".plot").first.hover(position={"x": 38 + (time + 0.2) / 60 * (width - 39), "y": 9})
    assert tab.texts("#tooltip div") == [
        f"queue at time {time:g}",
        f"naive: {naive['queue'][sample]:g}",
        f"event(end): {event['queue'][sample]:g}",
    ]
    assert tab.read("state.time") == 12.5


def test_the_camera_follows_a_body_and_its_trail_is_where_it_was(tab, view):
    tab.open(view(environments.__file__) + "#t=1&agent=0")
    tab("#follow-agent").click()
    assert tab.settle().read("state.camera.zoom") > 1
    for time in (1, 3, 6):
        assert tab.seek(time).read(OFF_CENTRE) < 0.5
    trail = tab.read("module.trailOf(state.runs[0], 0, 6).filter(Boolean)", module="following")
    simulation = Simulation(environments.hall())
    for quarter, pose in enumerate(trail):
        simulation.run(quarter / 4)
        body = simulation.world.agents(Body)[0]
        assert (pose["x"], pose["y"]) == pytest.approx((body.x, body.y), abs=0.051)
    assert len(trail) == 25
    assert colour(tab, trail[12]["x"], trail[12]["y"]) == (255, 210, 63)
    assert "trail of the last 60 s" in tab.texts("#looks li")
    assert tab.press("v").read(OFF_CENTRE) < 0.5
    tab(".space canvas").focus()
    tab.press("+").expect("#follow-agent").to_have_attribute("aria-pressed", "true")
    tab.press("d").expect("#follow-agent").to_have_attribute("aria-pressed", "false")


def test_the_camera_follows_an_agent_in_a_plane(tab, view):
    simulation = Simulation(sheep.model(side=12, sheep=20))
    simulation.run(6)
    tab.open(view(*SHEEP)).choose(simulation.world.agents(sheep.Sheep)[0].id).press("c")
    cameras = []
    for time in (1.5, 5.5):
        assert tab.seek(time).read(OFF_CENTRE) < 0.5
        cameras.append(tab.read("state.camera"))
    assert cameras[0] != cameras[1]


def test_all_floors_are_beside_each_other_in_the_plan(tab, view):
    """Walker 1 stands under the gallery."""
    tab.record_text().open(view(environments.__file__) + "#t=0.5")
    assert {"Floor at 0 m", "Floor at 4 m"} <= set(tab.painted())
    assert colour(tab, 21.9, 14) == BLUE
    assert colour(tab, 21.9, 14, floor=1) == colour(tab, 26, 14, floor=1) != colour(tab, 26, 14)
    for floor, found in ((1, None), (0, 1)):
        tab(".space canvas").click(position=point(tab, 22, 14, floor=floor))
        assert tab.settle().read("state.agent") == found
    about = point(tab, 24, 8, floor=1)
    tab.read("sides[0].space.zoom(3, {x}, {y})".format(**about))
    assert point(tab.settle(), 24, 8, floor=1) == pytest.approx(about, abs=0.5)
    go(tab, "t=0.5&view=3d")
    assert dist(colour(tab, 22, 14, 1), colour(tab, 26, 14, 1)) < 45  # Faint, through the floor.


def test_nobody_is_seen_through_a_block_of_wall_on_the_floor_above(tab, view):
    """From straight above, the walker is under the block's middle."""
    tab.open(view(environments.__file__, "--set", "name=pillar") + "#view=3d&turn=0&tilt=88")
    assert colour(tab, 10, 10, 1) == colour(tab, 12, 10, 1)
    assert colour(go(tab, "view=3d&turn=0&tilt=88&floor=0"), 10, 10, 1) != colour(tab, 12, 10, 1)


def test_a_body_that_is_too_small_to_see_grows_with_the_text(tab, view):
    least = "sides[0].space.layout.panes[0].projection.least"
    before = tab.open(view(environments.__file__)).read(least)
    assert tab.press(">").read(least) > before


def test_the_ledger_counts_its_lanes_and_does_not_pass_them_off_as_the_family(tab, view):
    tab.record_text().open(view(*BOTH) + "#t=43.5&ids=16-18")
    assert "▾ Client (3 listed)" in tab.painted(".scroller canvas")


def test_side_by_side_the_matrix_gives_each_runs_waiters(tab, view):
    assert "Withdraw 2 | 2, waiting 0 | 1" in tab.open(view(*BOTH) + "#t=43.5").texts(".entry")


def test_a_queues_ends_a_resumption_and_who_is_off_duty_are_marked(tab, view):
    tab.record_text().open(view(ward.__file__, "--until", 20) + "#t=7.5&from=0&span=20")
    assert {"first", "2 of 2 off duty"} <= set(tab.painted())
    first = tab.read("painted.filter(({ text }) => text === 'first').map(({ x, y }) => [x, y])")
    marks = tab.read("[4, 5].map((id) => sides[0].space.marks.get(id)).map(({ x, y }) => [x, y])")
    nearest = min(first, key=lambda label: dist(label, marks[0]))
    assert dist(nearest, marks[0]) < dist(nearest, marks[1])
    assert {"↯", "↻"} <= set(tab.painted(".scroller canvas"))
    assert "resumed" in tab.texts("#roles li")


@pytest.mark.slow
def test_life_under_two_schedules_is_side_by_side_and_a_lane_shows_its_cell(tab, view):
    tab.open(view("life", "--until", 4, "--set", "size=6", "--engines", "naive,naive:synchronous"))
    strips = """sides.map(({ run }) => module.looksInWindow(run, run.agent(7))
        .map(({ from, to, look }) => [from, to, look.label]))"""
    for strip, schedule in zip(tab.read(strips, "lanes"), ("random", "synchronous"), strict=True):
        simulation = Simulation(life.model(size=6), "naive", schedule=schedule)
        for time in (0.5, 1.5, 2.5, 3.5):
            simulation.run(time)
            (label,) = [label for start, end, label in strip if start <= time < end]
            assert (label == "on") == simulation.world.agents(life.Cell)[7].on
    left, right = (space.bounding_box() for space in tab.press("e")(".space").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_the_lane_of_an_agent_that_changes_family_has_a_name_that_stays_true(tab, view):
    tab.record_text().open(view("sir", "--set", "people=40", "--until", 2))
    lanes = tab.read("sides[0].ledger.lanes.filter((l) => l.strip).map((l) => l.family.name)")
    assert set(lanes) == {"Person"}
