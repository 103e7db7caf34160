import json
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from evsim import PARALLEL, WAIT, EvsimError, Row, Simulation
from evsim.scenarios import hospital, wolf
from tests.tiny import A, B, C, act, later, once, simulate


def exported(result, path):
    """The slices on each track, by its name, and all the events."""
    result.to_chrome_trace(path)
    events = json.loads(path.read_text(encoding="utf-8"))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for e in events:
        if e["ph"] == "X":
            tracks[names[e["tid"]]].append((e["ts"], e["ts"] + e["dur"], e["name"]))
    return {name: tracks[name] for _, name in sorted(names.items())}, events


def test_a_small_run(tmp_path):
    rows = [
        Row(A, once('U"se', 2), B, when_busy=WAIT),
        Row(C, once("Look", 1, occupancy=PARALLEL), B),
    ]
    measures = {"n": lambda world: world.now or None, "word": lambda world: "x"}
    result = simulate(rows, A, B, C, later(0.5, A), later(0.75, C), measures=measures).run(3)
    tracks, events = exported(result, tmp_path / "t.json")
    held, shared = 'U"se (exclusive target)', "Look (parallel target)"
    assert list(tracks.items()) == [
        ("A 0 (held)", [(0, 2e6, 'U"se (source)')]),
        ("B 1 (held)", [(0, 2e6, held), (2e6, 3e6, held)]),
        ("B 1 (shared)", [(0, 1e6, shared)]),
        ("B 1 (shared, 2)", [(0.75e6, 1.75e6, shared)]),
        ("C 2 (held)", [(0, 1e6, "Look (source)")]),
        ("A 3 (held)", [(0.5e6, 2e6, 'U"se (waiting)'), (2e6, 3e6, 'U"se (source)')]),
        ("C 4 (held)", [(0.75e6, 1.75e6, "Look (source)")]),
    ]
    counted = [(e["name"], e["ts"], e["args"]["value"]) for e in events if e["ph"] == "C"]
    assert counted == [("n", 1e6, 1), ("n", 2e6, 2), ("n", 3e6, 3)]


@pytest.mark.parametrize("engine", ["event", "naive"])
@pytest.mark.parametrize(("scenario", "until"), [(hospital, 100), (wolf, 3)])
def test_no_track_overlaps_and_nothing_is_lost(scenario, until, engine, tmp_path):
    result = Simulation(scenario.model(), engine, trace=True).run(until)
    tracks, events = exported(result, tmp_path / "t.json")
    for slices in tracks.values():
        assert all(a[1] <= b[0] for a, b in pairwise(slices))
    expected = {
        r.id: (r.start != r.decided)
        + (r.start is not None and r.occupancy != "kept")
        + len(r.targets)
        for r in result.trace
    }
    assert Counter(e["args"]["record"] for e in events if e["ph"] == "X") == expected
    if engine == "event":
        assert not [name for name in tracks if "(held, " in name]


def test_only_an_export_is_replaced(tmp_path):
    simulation, path = simulate([Row(A, act("Work"))], A), tmp_path / "t.json"
    path.touch()
    for until in (1, 2):
        assert len(exported(simulation.run(until), path)[0]["A 0 (held)"]) == until
    path.write_text(theirs := '{"traceEvents": []}')
    for taken in (path, tmp_path):
        with pytest.raises(EvsimError, match=r"not an exported trace|It is a folder"):
            simulation.result().to_chrome_trace(taken)
    with pytest.raises(EvsimError, match="Cannot write"):
        simulation.result().to_chrome_trace(tmp_path / "absent" / "t.json")
    assert path.read_text() == theirs
    assert list(tmp_path.iterdir()) == [path]
