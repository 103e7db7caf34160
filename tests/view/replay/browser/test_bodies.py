"""Environments in the page: what is painted where, in the plan and in 3D."""

import pytest
from click.testing import CliRunner

from evsim import Simulation
from evsim.bodies import Body
from evsim.cli import main
from tests.view.replay import environments
from tests.view.replay.environments import BLUE, MARKUP, RED

ENVIRONMENTS = environments.__file__
PIXEL = """[...sides[0].space.canvas.getContext("2d")
    .getImageData(Math.floor({x}), Math.floor({y}), 1, 1).data]"""


def point(tab, x, y, z=0, floor=0):
    return tab.read(f"sides[0].space.layout.panes[{floor}].projection.point({x}, {y}, {z})")


def colour(tab, *place, floor=0):
    return tuple(tab.read(PIXEL.format(**point(tab, *place, floor=floor)))[:3])


def go(tab, address):
    tab.page.evaluate("address => location.hash = address", address)
    return tab.settle()


def click(tab, *place):
    tab(".space canvas").click(position=point(tab, *place))
    return tab.settle().read("state.agent")


def test_bodies_are_drawn_where_they_are_between_refreshes(tab, view):
    tab.open(view(ENVIRONMENTS, "--engines", "event,naive"))
    runs = [Simulation(environments.hall(), engine) for engine in ("event", "naive")]
    for time in (0.333, 2.871, 5.55):
        tab.seek(time)
        for side, run in enumerate(runs):
            run.run(time)
            # From pixels to metres by the fit alone: the plan is centred in its pane, with y up.
            marks = tab.read(f"[...sides[{side}].space.marks]")
            panes = tab.read(f"sides[{side}].space.layout.panes")
            for body in run.world.agents(Body):
                mark = dict(marks)[body.id]
                pane = panes[body.z > 3.5]
                scale = min((pane["width"] - 12) / 30, (pane["height"] - 12) / 20)
                x = 15 + (mark["x"] - pane["left"] - pane["width"] / 2) / scale
                y = 10 - (mark["y"] - pane["top"] - pane["height"] / 2) / scale
                assert (x, y, mark["pose"]["z"]) == pytest.approx(
                    (body.x, body.y, body.z), abs=0.051
                )


def test_the_plan_has_walls_doors_fields_footprints_and_the_frustum(tab, view):
    tab.open(view(ENVIRONMENTS) + "#t=1&floor=0")
    floor = colour(tab, 2, 18)
    assert max(colour(tab, 2, 5)) < 170 < min(floor)
    assert colour(tab, 9, 17) == colour(tab, 7, 15) == RED  # The cart lies along its heading.
    assert colour(tab, 9, 15) == floor
    red, green, _ = colour(tab, 9, 2)
    assert green > red + 50 and colour(tab, 9, 6.5) == floor  # The wall holds the field back.
    assert colour(tab, 4.5, 5)[0] != colour(tab.seek(3), 4.5, 5)[0]
    assert colour(tab, 4.5, 5) == (179, 84, 30)

    def sight(*places):
        return [r > b + 25 for r, _, b in (colour(tab, *place) for place in places)]

    assert click(tab.seek(0), 4, 10) == 0
    assert sight((3, 14), (4, 8.7), (4, 7), (18, 13), (3, 16)) == [True, True, False, False, False]
    tab.seek(5)  # It has turned to face along x, at about x = 15.7.
    assert sight((3, 14), (19, 13)) == [False, True]


def test_floors_and_the_inspector(tab, view):
    tab.open(view(ENVIRONMENTS) + "#t=0.5")
    tab.page.get_by_label("Floor").select_option("Floor at 0 m")
    assert colour(tab.settle(), 21.9, 14) == BLUE
    tab.page.get_by_label("Floor").blur()
    assert tab.press("g").read("[state.floor, sides[0].space.marks.size]") == [1, 0]
    assert tab.choose(0).read("state.floor") == 0
    assert tab.seek(6).read("state.floor") == 1
    fields = tab.texts("#fields div")
    assert sorted(fields[:2]) == ["mood eager", f"tags ['{MARKUP}']"]
    assert fields[2].endswith("10.00, 4.00") and fields[3:] == ["heading 0.0", "speed 2.5"]
    tab("#built-in summary").click()
    tab.expect("#body-fields").to_contain_text("max_turn2")
    tab.choose(3).expect("#fields").to_contain_text(MARKUP)
    tab.expect("img").to_have_count(0)


@pytest.mark.slow
def test_the_3d_view_orbits_picks_and_keeps_its_address(tab, view):
    tab.open(view(ENVIRONMENTS) + "#t=6").press("v")
    body = tab.read("sides[0].space.marks.get(0).pose")
    place = body["x"], body["y"]
    assert point(tab, *place, 5)["y"] < point(tab, *place, 4)["y"] - 5
    assert colour(tab, *place, 4.9) == BLUE != colour(tab, *place, 7)
    assert colour(tab, 1, 5, 2.8) != colour(tab, 1, 5, 3.6)  # The wall stands 3 m tall.
    high = place[0] + 4.5, place[1], 9.5  # In the frustum, well above its plan.
    before = tab.read(PIXEL.format(**point(tab, *high)))
    assert click(tab, *place, 5.2) == 0
    assert tab.read(PIXEL.format(**point(tab, *high))) != before

    tab(".space canvas").focus()
    tab.press("j", "i", "+", "d", "e").expect(".ledger").to_be_hidden()
    assert tab.read("state.angle") == {"turn": 40, "tilt": 45}
    tab.page.mouse.move(300, 300)
    tab.page.mouse.down()
    tab.page.mouse.move(400, 300)
    tab.page.mouse.up()
    assert tab.wait("location.hash.includes('view=3d&turn=0&tilt=45&large=1&zoom=1.6')")
    seen = point(tab, 3, 4, 5)
    tab.page.reload()
    tab.page.wait_for_selector(".side")
    assert point(tab.settle(), 3, 4, 5) == pytest.approx(seen, abs=0.5)
    about = {"x": 200, "y": 150}
    under = tab.read("sides[0].space.layout.projection.under(200, 150, 0)")
    tab.read("sides[0].space.zoom(2, 200, 150)")
    assert point(tab.settle(), under["x"], under["y"]) == pytest.approx(about, abs=0.5)
    assert not go(tab, "view=3d&floor=7&tilt=x&zoom=-1").read("state.floor")


@pytest.mark.slow
def test_terrain_is_shaded_and_a_hill_hides_what_is_behind_it(tab, view):
    tab.open(view(ENVIRONMENTS, "--set", "name=ridge"))
    assert sum(colour(tab, 10, 23.2)) > sum(colour(tab, 10, 16.8)) + 30
    assert colour(tab, 35, 4)[2] > colour(tab, 35, 4)[0] and colour(tab, 25, 4)[2] < 210
    go(tab, "view=3d&turn=0&tilt=20")
    assert colour(tab, 20, 10, 0.8) == BLUE != colour(tab, 20, 28, 0.8)
    above, ridge = (tab.read(PIXEL.format(**point(tab, 10, 20, z)))[3] for z in (12, 10.5))
    assert (above, ridge) == (0, 255)
    assert colour(go(tab, "view=3d&turn=180&tilt=20"), 20, 28, 0.8) == BLUE
    crest = point(go(tab, "view=3d"), 20, 20, 11)
    tab.read("sides[0].space.zoom(8, {x}, {y})".format(**crest))
    assert point(tab.settle(), 20, 20, 11) == pytest.approx(crest, abs=0.5)


@pytest.mark.slow
def test_roads_have_their_width_and_lanes_and_a_flat_environment_has_no_3d(tab, view):
    tab.open(view(ENVIRONMENTS, "--set", "name=street") + "#view=3d")
    road = environments.street().space.roads.segments[0]
    x, y, _ = road._line.at(road.length / 2)
    tarmac, verge = colour(tab, x, y + 0.4 * road.width), colour(tab, x, y + 0.6 * road.width)
    assert sum(tarmac) < min(sum(verge), sum(colour(tab, x, y))) - 30
    assert tab.texts(".viewpoint button") == ["Enlarge"]
    assert not tab.press("v").read("state.in3d")


@pytest.mark.slow
def test_a_run_folder_has_its_bodies(tab, view, tmp_path):
    CliRunner().invoke(main, ["run", "boxes", "--out", str(tmp_path / "run")])
    tab.open(view(tmp_path / "run") + "#t=0.55&agent=2")
    assert "x, y 6.55, 2.00" in tab.texts("#fields div")


@pytest.mark.slow
def test_live_mode_follows_bodies_in_view_and_forgets_the_past(tab, serve):
    tab.open(serve(ENVIRONMENTS, "name=hall", until=6).url)
    tab.read("module.memory.rows = 60", module="live")
    tab(".space canvas").focus()
    tab.press("+", "+", " ").wait("state.time === 6")
    run = Simulation(environments.hall())
    run.run(6)
    drawn = tab.read("sides[0].space.marks.get(0).pose")
    assert drawn["x"] == pytest.approx(run.world.agents(Body)[0].x, abs=0.051)
    assert tab.read("state.runs[0].from > 0 && state.runs[0].regionAt(6)[0] > 1")
