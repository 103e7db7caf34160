"""Crowds and compiled runs. A low limit sends a small flock the way of a large one."""

from collections import Counter

import pytest

from evsim import Simulation
from evsim.scenarios import sheep
from evsim.view.replay import live

BLUE, RIPE, EATEN = [0, 114, 178], [194, 224, 180], [247, 243, 232]
MARKUP = """
from evsim import *

class Dot(Agent):
    name: str = "<img src=x onerror=alert(1)>\\0é"

class Go(Interaction):
    duration = 1
    def effect(self, source, target, world):
        world.forward(source, 1)

def model():
    def setup(world):
        for n in range(1600):
            world.spawn(Dot, (n % 40 * 2 + 1.5, n // 40 * 2 + 1))
    looks = {Dot: Look("blue", "arrow", 0.8, "<b>dot</b>")}
    return Model([Row(Dot, Go())], setup, Torus(80, 80), looks=looks)
"""


@pytest.fixture
def serve(serve, monkeypatch):
    monkeypatch.setattr(live, "MOST_WATCHED", 150)
    return lambda *arguments, **options: serve(*arguments, **options).url


def place(tab, x, y):
    left, base, scale = tab.read("['left', 'base', 'scale'].map((n) => sides[0].space.layout[n])")
    return {"x": left + scale * x, "y": base - scale * y}


def colours(tab, points):
    return tab.read(f"""{points}.map(([x, y]) => {{
        const {{ canvas, layout: {{ left, base, scale }} }} = sides[0].space;
        const pen = canvas.getContext("2d");
        return [...pen.getImageData(left + scale * x, base - scale * y, 1, 1).data].slice(0, 3);
    }})""")


def reach(tab, time):
    while tab.read("state.runs[0].to") < time:
        before = tab.read("state.runs[0].to")
        tab.press("End").wait(f"state.runs[0].to > {before}")
    return tab.seek(time)


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_a_crowd_is_drawn_counted_and_inspected(tab, serve, compiled):
    reach(tab.open(serve("sheep", "side=20", "sheep=30", compiled=compiled)), 3)
    truth = Simulation(sheep.model(side=20, sheep=30), trace=True)
    doing = Counter(r.interaction for r in truth.run(3.001).trace if r.end is None)
    flock, parcels = truth.world.agents(sheep.Sheep), truth.world.agents(sheep.Parcel)
    apart = [s for s in flock if not truth.world.near(s, sheep.Sheep, 0.7)]
    assert tab.read("sides[0].space.crowd.inView") == len(flock)
    assert colours(tab, [[s.x, s.y] for s in apart]) == [BLUE] * len(apart)
    bare = [p for p in parcels if all(truth.world.distance(p, s) > 0.6 for s in flock)]
    expected = [RIPE if p.ripe_at <= 3 else EATEN for p in bare]
    assert colours(tab, [[p.x, p.y] for p in bare]) == expected
    assert tab.texts(".measure")[0] == f"sheep {len(flock)}"
    assert tab.texts("#looks li") == ["Sheep", "Parcel: ripe", "eaten"]
    assert tab.texts(".overlaps") == ["no forbidden overlap"]
    assert ("is compiled" in tab("#notices").inner_text()) is compiled

    alone = apart[0]
    tab(".space canvas").click(position=place(tab, alone.x, alone.y))
    tab.expect("#agent-name").to_have_text(f"Sheep {alone.id}")
    assert tab.texts("#fields div")[0] == f"energy {alone.energy:g}"
    tab.press("+", "+", "+", "d")
    assert tab.read("sides[0].space.crowd.inView") < len(flock) / 2
    assert all(f"{n} doing {name}" in tab.texts(".caption")[0] for name, n in doing.items())
    assert f"Wander {doing['Wander']}" in tab.texts("#matrix .entry")
    tab.choose(bare[0].id).expect("#fields").to_contain_text(f"ripe_at{bare[0].ripe_at:g}")

    if not compiled:  # A close view has events again, from where the run has got to.
        reach(tab, tab.read("state.runs[0].to") + 2)
        assert tab.read("sides[0].ledger.lanes.length") > 0
        assert tab.texts(".caption")[0].startswith("At ")


@pytest.mark.slow
def test_many_are_stamped_and_glide_round_a_torus_and_text_stays_text(tab, serve, tmp_path):
    (file := tmp_path / "dots.py").write_text(MARKUP, "utf-8")
    reach(tab.open(serve(str(file))), 2).seek(0.75)
    assert tab.read("sides[0].space.crowd.inView") == 1600
    places = [[(2 * n + 2.25) % 80, 41] for n in range(40)]
    assert colours(tab, [[x + 0.05, y] for x, y in places]) == [BLUE] * 40
    assert BLUE not in colours(tab, [[x + 1, y] for x, y in places])
    tab.choose(7)
    assert tab("#fields dd").first.text_content() == "<img src=x onerror=alert(1)>\0é"
    assert tab.texts("#looks li") == ["Dot: <b>dot</b>"]
    assert tab.texts("#read-at") == ["As read at 0."]


@pytest.mark.slow
def test_a_compiled_page_reads_as_a_plain_one_and_says_what_it_lacks(tab, view):
    arguments, told = ("sheep", "--until", 6, "--set", "side=9", "--set", "sheep=20"), []
    for flags in ((), ("--compiled",)):
        tab.requests.clear()
        tab.open(f"{view(*arguments, *flags)}#t=2.5&agent=85")
        told.append(tab.texts(".caption, .measure, #matrix, #doing, #fields, .overlaps"))
        assert tab("#why button").count() == (not flags)
    assert told[0] == told[1]
    tab.expect("#notices").to_contain_text("no decisions to explain, pending events")
    tab.expect(".about").to_contain_text("compiled")
