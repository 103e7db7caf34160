"""Activity graphs and the screen's frame on the replay page."""

import pytest

WALKERS = """
from evsim import Box, Model
from evsim.minds import Activity, ActivityGraph, Go, GraphAgent, Screen


class Walker(GraphAgent):
    pass


def model(screen: bool = True):
    far = Go("Sit", lambda walker, world: walker.y > 3.5)
    walk = Activity("Walk", 1, standard=lambda walker, world: world.forward(walker, 1), rules=far)
    return Model(
        ActivityGraph([walk, Activity("Sit", 1)]).rows(Walker),
        lambda world: world.spawn(Walker, (1, 1), direction=90),
        Screen(10, 10) if screen else Box(10, 10),
    )
"""


@pytest.fixture
def walkers(tmp_path):
    (file := tmp_path / "walkers.py").write_text(WALKERS, encoding="utf-8")
    return file


@pytest.mark.parametrize(("screen", "down"), [("true", 1), ("false", -1)])
def test_y_points_down_only_on_a_screen(tab, view, walkers, screen, down):
    tab.open(view(walkers, "--until", 6, "--set", f"screen={screen}"))
    marks = [tab.seek(time).read("sides[0].space.marks.get(0)") for time in (0, 3)]
    scale, height = tab.read("[sides[0].space.layout.scale, sides[0].space.layout.height]")
    assert [(mark["y"] - height / 2) / scale for mark in marks] == pytest.approx([-4 * down, -down])
    assert marks[0]["heading"] == -1.57 * down
    region = """(() => {
        const { layout } = sides[0].space;
        state.camera = layout.cameraOn([1, 1, 3, 3]);
        layout.frame(layout);
        return layout.region;
    })()"""
    _, low, _, high = tab.read(region)
    assert low < 1.01 and 2.99 < high < 5


def test_the_inspector_shows_the_current_activity(tab, view, walkers):
    tab.open(view(walkers, "--until", 6)).choose(0)
    for time, activity in [(2.5, "Walk"), (3.5, "Sit")]:
        (page,) = tab.seek(time).texts("body")
        assert f"Walker 0 is doing {activity}" in page and f"activity {activity}" in page
