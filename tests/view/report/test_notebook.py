import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from evsim import PARALLEL, SKIP, WAIT, Agent, EvsimError, Model, Record, Result, Row, Simulation
from evsim.scenarios import sheep
from evsim.view.plots import timeline
from tests.tiny import A, B, C, act, later, once, simulate

NASTY = r"</td><script>$\nope{$"


def cells(html):
    root = ElementTree.fromstring(html.replace("<br>", " ").strip())
    assert not list(root.iter("script"))
    return [[" ".join("".join(c.itertext()).split()) for c in row] for row in root.iter("tr")]


def made_up(records, until):
    about = {"series": {"time": []}, "outcomes": {}, "warnings": [], "partial": False}
    return Result(until=until, trace=records, interactions=len(records), **about)


def lanes(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def boxes(figure, label):
    found = [c for c in figure.axes[0].collections if c.get_label() == label]
    return [path.get_extents() for collection in found for path in collection.get_paths()]


def lane_at(figure, y):
    return lanes(figure)[sum(edge < y for edge in figure.axes[0].get_yticks(minor=True)) - 1]


def spans(figure, label):
    return sorted((lane_at(figure, (b.y0 + b.y1) / 2), b.x0, b.x1) for b in boxes(figure, label))


def marks(figure):
    return {
        line.get_label(): [(lane_at(figure, y), x) for x, y in line.get_xydata()]
        for line in figure.axes[0].lines
    }


def test_a_model_shows_as_its_matrix():
    rows = [
        Row(A, act("Low"), B, when_busy=SKIP),
        Row(A, act(NASTY, 2, keeps=True), B, priority=3, when_busy=WAIT, patience=4),
        Row(B, act("Rest", lambda s, t, w: 1)),
    ]
    assert cells(Model(rows, lambda world: None)._repr_html_()) == [
        ["source \\ target", "no target", "B"],
        [
            "A",
            "",
            f"{NASTY} priority 3, duration 2, exclusive, waits if busy, patience 4, keeps "
            "Low priority 0, duration 1, exclusive",
        ],
        ["B", "Rest priority 0, duration varies", ""],
    ]
    assert "no rows" in Model([], lambda world: None)._repr_html_()


def test_a_result_shows_as_a_summary():
    measures = {NASTY: lambda world: world.now, "never": lambda world: None}
    result = simulate([Row(A, act("Work", 1.5))], A, measures=measures).run(4)
    assert cells(result._repr_html_()) == [
        ["measure", "last", "mean", "min", "max"],
        [NASTY, "4", "2", "0", "4"],
        ["never", "-", "-", "-", "-"],
        ["interaction", "done", "open"],
        ["Work", "2", "1"],
    ]
    html = replace(result, partial=True, warnings=["a <b>"])._repr_html_()
    assert "Partial" in html and "a &lt;b&gt;" in html


def test_plot_has_the_series():
    measures = {"twice": lambda world: 2 * world.now, "word": lambda world: "x"}
    (panel,) = simulate([], measures=measures).run(2).plot().axes
    assert panel.get_ylabel() == "twice"
    assert panel.lines[0].get_xydata().tolist() == [[0, 0], [1, 2], [2, 4]]


@pytest.mark.parametrize("measures", [None, {NASTY: lambda world: 1}])
def test_figures_show_in_a_notebook_and_names_stay_text(measures):
    rows = [Row(A, act(NASTY, 3)), Row(B, act(f"{NASTY}!"))]
    result = simulate(rows, A, B, measures=measures).run(3)
    for figure in (result.plot(), result.timeline(labels={0: NASTY, 1: NASTY + "羊"})):
        assert figure._repr_png_().startswith(b"\x89PNG")
        figure.savefig(io.BytesIO(), format="svg", bbox_inches="tight")


def test_timeline_has_every_role_and_outcome():
    rows = [
        Row(A, once("Take", 2, keeps=True), B, when_busy=WAIT, patience=2),
        Row(C, once("Look", 1, at=1, occupancy=PARALLEL), B),
    ]
    figure = simulate(rows, A, B, C, later(0.5, A)).run(3).timeline()
    assert lanes(figure) == ["A 0", "B 1", "C 2", "A 3"]
    assert spans(figure, "source") == [("A 0", 0, 2), ("C 2", 1, 2)]
    assert spans(figure, "exclusive target") == [("B 1", 0, 2)]
    assert spans(figure, "parallel target") == [("B 1", 1, 2)]
    assert spans(figure, "kept") == [("B 1", 2, 3)]
    assert spans(figure, "waiting") == [("A 3", 0.5, 2.5)]
    assert marks(figure) == {"expired": [("A 3", 2.5)], "open": [("B 1", 3)]}
    assert not boxes(figure, "forbidden overlap")


def test_several_targets_stacking_and_forbidden_overlaps():
    records = [
        Record(0, "Meet", "exclusive", 0, (1, 2), 0, 0, 3, "done", True),
        Record(1, "Meet", "exclusive", 3, (2,), 2, 2, 5, "done", True),
        Record(2, "Watch", "parallel", 4, (1, 2), 2, 2, 4, "done", True),
    ]
    figure = made_up(records, 6).timeline(start=1, agents=[2, 1], labels={2: "two"})
    assert lanes(figure) == ["two", "Agent 1"]
    assert spans(figure, "exclusive target") == [("Agent 1", 1, 3), ("two", 1, 3), ("two", 2, 5)]
    assert spans(figure, "forbidden overlap") == [("two", 2, 3)]
    drawn = boxes(figure, "exclusive target") + boxes(figure, "parallel target")
    assert len(drawn) == 5
    assert not [(a, b) for a in drawn for b in drawn if a is not b and a.fully_overlaps(b)]


def test_agents_name_their_own_lanes():
    class Lamb(A):
        pass

    simulation = simulate([Row(A, act("Work"))], Lamb, B)
    result = simulation.run(2)
    assert lanes(result.timeline()) == ["A 0"]
    assert lanes(result.timeline(agents=simulation.world.agents(Agent))) == ["Lamb 0", "B 1"]


def test_a_crowd_is_cut_and_says_so():
    figure = Simulation(sheep.model(), trace=True).run(3).timeline()
    assert len(lanes(figure)) == timeline.LANES
    assert "agents= picks others" in figure.axes[0].get_title("right")


def test_a_long_trace_is_read_only_as_far_as_it_is_shown(monkeypatch):
    class Endless(list):
        def __iter__(self):
            for n in range(1000):
                yield Record(n, "Work", "exclusive", 0, (), n, n, n + 1, "done", True)
            pytest.fail("It read on.")

    result = made_up(Endless([None]), 1e9)
    figure = result.timeline(start=100)
    assert figure.axes[0].get_xlim() == (100, 100 + timeline.PER_LANE)
    assert "end= shows more" in figure.axes[0].get_title("right")
    assert len(boxes(result.timeline(end=300), "source")) == 300
    monkeypatch.setattr(timeline, "MOST_BARS", 200)
    with pytest.raises(EvsimError, match="at most 200 bars.*by time 200"):
        result.timeline(end=300)


def test_a_timeline_of_nothing():
    figure = simulate([], A).run(1).timeline()
    assert lanes(figure) == []
    assert "No record" in figure.axes[0].get_title("right")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"start": 2, "end": 1}, "no time from 2 to 1"),
        ({"start": 9, "end": 10}, "a run from 0 to 3"),
        ({"end": float("nan")}, "end must be finite"),
        ({"agents": 3}, "a list of agents"),
        ({"agents": [A]}, "agents or their ids"),
        ({"agents": range(10**9)}, "at most 200 lanes"),
        ({"labels": ["x"]}, "map ids to text"),
    ],
)
def test_timeline_mistakes(given, message):
    with pytest.raises(EvsimError, match=re.escape(message)):
        simulate([Row(A, act("Work"))], A).run(3).timeline(**given)


def test_no_trace(tmp_path):
    result = simulate([Row(A, act("Work"))], A, trace=False).run(3)
    for show in (result.timeline, lambda: result.to_chrome_trace(tmp_path / "t.json")):
        with pytest.raises(EvsimError, match="trace=True"):
            show()
    assert not list(tmp_path.iterdir())
