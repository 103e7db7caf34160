"""The figures on flow and congestion, against counts made from the same runs in Python.

The page has a body's place to within 5 cm along each axis, so a count is checked to lie between
those that a stricter and a looser reading give.
"""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from math import cos, dist, sin

import pytest
from shapely import LineString

from evsim import Simulation
from evsim.bodies import Body, Junction
from tests.view.replay import congestion, environments
from tests.view.replay.browser.test_bodies import colour, point
from tests.view.replay.congestion import DOOR, EAST_WEST, NORTH_SOUTH

pytestmark = pytest.mark.slow
CROWD = (congestion.__file__,)
ROADS = (*CROWD, "--set", "name=crossroads")
SLACK = 0.05


@cache
def truth(name):
    """Each free body's x, y, heading and family, at every tenth of a second."""
    simulation, moments = Simulation(congestion.model(name)), []
    for tenth in range(10 * congestion.UNTIL + 1):
        simulation.run(tenth / 10)
        bodies = [body for body in simulation.world.agents(Body) if not body.fixed]
        moments.append({b.id: (b.x, b.y, b.heading, type(b)) for b in bodies})
    return moments


def crossings(name, ends, start, end):
    """How many cross a line that runs north: to the east, and to the west."""
    line, found = LineString(ends), Counter()
    for before, after in pairwise(truth(name)[10 * start : 10 * end + 1]):
        for id in before.keys() & after.keys():
            a, b = before[id][:2], after[id][:2]
            if a != b and LineString([a, b]).intersects(line):
                found["east" if b[0] > a[0] else "west"] += 1
    return found


def seconds(name, start, end):
    """Each body at each whole second, with how far it has gone in that second."""
    moments = truth(name)
    for second in range(start + 1, end + 1):
        for id, (x, y, heading, family) in moments[10 * second].items():
            if id not in moments[10 * second + 1]:  # It is removed at that very instant.
                continue
            yield x, y, heading, family, dist((x, y), moments[10 * second - 10][id][:2])


def rows(tab, table):
    return [row.locator("td").all_inner_texts() for row in tab(f"{table} tr:has(td)").all()]


def numbers(text):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]


def test_flow_through_a_door(tab, view):
    tab.open(view(*CROWD) + "#t=14.7")("#seconds").select_option("10")
    tab.expect("#figures h3").to_have_text("From 4 to 14 s")
    assert tab.texts(".flows th") == ["crossings", "going", "in 10 s", "a minute", "since 0 s"]
    for time in (14, 24, 8):  # Forward, and back.
        (name, way, crossed, rate, total), *_ = rows(tab.seek(time), ".flows")
        start = max(time - 10, 0)
        assert (name, way) == ("exit\n1.2\u00a0m\u00a0wide", "east")
        assert int(crossed) == pytest.approx(crossings("door", DOOR, start, time)["east"], abs=1)
        assert int(total) == pytest.approx(crossings("door", DOOR, 0, time)["east"], abs=1)
        assert float(rate) == pytest.approx(60 * int(crossed) / (time - start), rel=0.005)
        assert int(crossed) > 8
    tab.seek(0.5).expect("#figures").to_have_text("The figures begin after a whole second.")


def test_a_doors_total_outlasts_the_paths_that_live_mode_drops(tab, serve):
    tab.open(serve(congestion.__file__, "name=door", until=24).url)
    tab.press(*"]]]", " ").wait("state.time === 24")
    tab.read("(state.runs[0].dropBefore(15), module.change())")
    tab.expect("#figures h3").to_have_text("From 15 to 24 s")
    assert tab.texts(".flows th")[-1] == "since 0 s"
    expected = crossings("door", DOOR, 0, 24)["east"]
    assert int(rows(tab, ".flows")[0][-1]) == pytest.approx(expected, abs=1)


def test_flow_through_a_line_that_is_drawn_or_typed(tab, view):
    tab.open(view(*ROADS) + "#t=24")("#draw-line").click()
    box = tab.settle()(".space canvas").bounding_box()
    for act, (x, y) in ((tab.page.mouse.down, (130, 110)), (tab.page.mouse.up, (130, 90))):
        at = point(tab, x, y)
        tab.page.mouse.move(box["x"] + at["x"], box["y"] + at["y"], steps=3)
        act()
    tab("#line-ends").fill("130 90, 130, 100")  # One direction's lane only.
    tab.press("Enter")
    drawn, typed = tab.read("module.survey.lines.map((line) => line.ends)", module="survey")
    assert drawn == pytest.approx([130, 110, 130, 90], abs=0.6)
    assert tab.read("[state.camera.x, state.agent]") == [0, None]
    both = crossings("crossroads", [drawn[:2], drawn[2:]], 0, 24)
    one = crossings("crossroads", [typed[:2], typed[2:]], 0, 24)
    assert len(both) == 2 and len(one) == 1
    shown = [(way, int(total)) for _, way, _, _, total in rows(tab, ".flows")]
    assert shown == [("east", both["east"]), ("west", both["west"]), ("east", one["east"])]
    tab.page.get_by_label("Remove Line 1").click()
    assert len(rows(tab.settle(), ".flows")) == 1
    tab("#line-ends").fill("1, 2, three")
    tab.press("Enter")
    assert "two different ends" in tab("#line-ends").evaluate("box => box.validationMessage")


def test_a_line_counts_only_its_own_floor(tab, view):
    """Walker 0 climbs from x = 6 to the gallery at x = 14, and walks on along it."""
    tab.open(view(environments.__file__) + "#t=6")
    for floor in ("Floor at 0 m", "Floor at 4 m"):
        tab.page.get_by_label("Floor", exact=True).select_option(floor)
        for x in (5, 16):
            tab("#line-ends").fill(f"{x}, 8, {x}, 12")
            tab.press("Enter")
    assert [row[-1] for row in rows(tab, ".flows")] == ["1", "0", "0", "1"]


def test_density_and_the_bottleneck_of_a_crowd(tab, view):
    tab.open(view(*CROWD) + "#t=12")("#seconds").select_option("10")
    plain = colour(tab.settle(), 17.2, 10.4)
    tab("#density").check()
    tab.expect("#figures h3").to_have_text("From 2 to 12 s")
    seen = list(seconds("door", 2, 12))

    def mean(square, slack, counts=lambda *_: True):
        inside = [
            s for s in seen if max(abs(s[0] - square["x"]), abs(s[1] - square["y"])) < 1 + slack
        ]
        return sum(counts(*each[3:]) for each in inside) / 10

    def held(slack):
        return lambda family, moved: family is congestion.Leaver and moved < 0.3 + 2 * slack

    squares = tab.read("[...module.crowdingOf(state.runs[0]).squares.values()]", module="density")
    assert sum(square["density"] for square in squares) * 4 == pytest.approx(len(seen) / 10)
    for square in squares:
        assert mean(square, -SLACK) - 1e-9 <= 4 * square["density"] <= mean(square, SLACK) + 1e-9
        least, most = (mean(square, slack, held(slack)) for slack in (-SLACK, SLACK))
        assert least - 1e-9 <= square["held"] <= most + 1e-9
    # The listeners are the densest, but they are where they want to be.
    assert tab.texts(".densest") == ["Densest: a mean of 6.25 bodies/m² at (17, 11)"]
    (told,) = tab.texts(".bottleneck")
    assert told.endswith("bodies held up at (11, 7), by exit")
    assert numbers(told)[0] == pytest.approx(mean({"x": 11, "y": 7}, 0, held(0)), rel=0.15)
    assert sum(colour(tab, 17.2, 10.4)) < sum(plain) - 200
    assert "bodies/m²" in tab.texts("#looks li")[0]
    tab(".bottleneck button").click()
    middle = tab.settle().read("sides[0].space.layout.projection.target")
    assert (middle["x"], middle["y"]) == pytest.approx((11, 7))
    tab.requests.clear()
    tab.open(view(environments.__file__) + "#t=6").press("h")  # One walks freely, and two stand.
    tab.expect(".bottleneck").to_contain_text("Bottleneck: none")


def test_speeds_street_names_and_the_queue_at_a_junction(tab, view):
    tab.record_text().open(view(*ROADS) + "#t=22")("#seconds").select_option("10")
    assert {EAST_WEST, f"\u2068{NORTH_SOUTH}\u2069"} <= set(tab.painted())
    tab("#speeds").check()

    def on_streets(start):
        """The arm, whether it is coming in, and its speed. Stop lines are 6 m from a road's end."""
        for x, y, heading, _, moved in seconds("crossroads", start, 22):
            dx, dy = x - 100, y - 100
            if 6 < max(abs(dx), abs(dy)) < 94:
                arm = ("x", dx > 0) if abs(dx) > abs(dy) else ("y", dy > 0)
                yield arm, dx * cos(heading) + dy * sin(heading) < 0, moved

    def queue(start, slack):
        standing = sum(coming and moved < 0.5 + slack for _, coming, moved in on_streets(start))
        return standing / (22 - start)

    (name, mean, latest), *_ = rows(tab.settle(), ".queues")
    assert set(name.replace("\u2068", "").replace("\u2069", "").split(" / ")) == {
        EAST_WEST,
        NORTH_SOUTH,
    }
    assert 4 < queue(12, -2 * SLACK) <= float(mean) <= queue(12, 2 * SLACK)
    assert queue(21, -2 * SLACK) <= int(latest) <= queue(21, 2 * SLACK)
    assert tab.texts(".bottleneck") == [f"Bottleneck: {name}"]
    assert "bottleneck" in tab.painted()
    speeds = [3.6 * moved for *_, moved in on_streets(12)]
    assert numbers(*tab.texts(".speed")) == pytest.approx([sum(speeds) / len(speeds)], rel=0.03)

    for arm, coming, place in [
        (("y", False), True, (101.75, 30)),
        (("x", True), False, (170, 98.25)),
    ]:
        own = [3.6 * moved for *street, moved in on_streets(12) if street == [arm, coming]]
        tab(".space canvas").hover(position=point(tab, *place))
        (line,) = [text for text in tab.texts("#tooltip div") if "km/h" in text]
        assert numbers(line) == pytest.approx([sum(own) / len(own), 12, 22], rel=0.04, abs=0.2)
    assert colour(tab, 101.75, 30) != colour(tab, 98.25, 30)  # Only one direction was used.

    junctions = Simulation(congestion.crossroads()).world.agents(Junction)
    tab("#speeds").uncheck()
    tab.choose(next(junction.id for junction in junctions if len(junction.segments) == 4))
    assert rows(tab, ".queues")[0] == [f"{name} (selected)", mean, latest]


def test_the_figures_say_when_they_cover_only_a_region(tab, view):
    tab.open(view(*CROWD, "--from", 4.5, "--until", 9, "--region", "8,2,16,12") + "#t=9")
    tab.expect("#figures h3").to_have_text(
        "From 5 to 9 s, only in the recorded region (8, 2, 16, 12)"
    )
    total = int(rows(tab, ".flows")[0][-1])
    assert total == pytest.approx(crossings("door", DOOR, 5, 9)["east"], abs=1)


def test_the_address_keeps_the_layers_the_lines_and_following(tab, view):
    lines = "10_2_10_12_0+1_2_x+3_3_3_3+1_1_2_2_7"  # Only the first is a line of this page.
    tab.open(view(*CROWD) + f"#t=12&agent=50&follow=1&density=1&speeds=1&window=10&lines={lines}")
    tab.expect("#figures h3").to_have_text("From 2 to 12 s")
    shown = tab.texts("#figures")
    tab.wait("location.hash.includes('density=1&window=10&lines=10_2_10_12_0&')").page.reload()
    tab.expect("#follow-agent").to_have_attribute("aria-pressed", "true")
    assert tab.texts("#figures") == shown and "Line 1" in shown[0] and "Densest" in shown[0]
