"""The page against a real `evsim view --live`."""

import json
import subprocess
import sys

import pytest

from evsim import Simulation
from evsim.scenarios import sheep

FRAGILE = """
from evsim import *
from evsim.scenarios import sheep

def model(flock: int = 20, breaks: float = 1e6):
    usual = sheep.model(side=12, sheep=flock)
    def setup(world):
        usual.setup(world)
        world.at(breaks, lambda world: 1 / 0)
    return Model(usual.matrix, setup, usual.space, usual.measures)
"""


@pytest.fixture(scope="module")
def served(browser, tmp_path_factory):
    file = tmp_path_factory.mktemp("live") / "fragile.py"
    file.write_text(FRAGILE)
    command = [sys.executable, "-m", "evsim", "view", str(file), "--live", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def restart(tab, engines=("event", ""), **settings):
    """The server remembers the last test's settings, so all are given."""
    for name, value in ({"flock": 20, "breaks": 1e6, "seed": 0} | settings).items():
        tab.page.get_by_label(name, exact=True).fill(str(value))
    for control, engine in zip(tab("[name=engine]").all(), engines, strict=True):
        control.select_option(engine)
    tab("#restart").click()
    tab.expect("#restart").to_be_enabled()


def advances(tab):
    return [r.post_data_json for r in tab.requests if r.url.endswith("/advance")]


def test_restart_with_other_settings(tab, served):
    restart(tab.open(served), ("naive", "event"), flock=30, seed=4)
    tab.wait("state.time > 0.1").press(" ").seek(2)
    model = sheep.model(side=12, sheep=30)
    counts = [Simulation(model, e, seed=4).run(2).series["sheep"][-1] for e in ("naive", "event")]
    assert tab.texts(".measure")[0] == f"sheep {counts[0]} {counts[1]}"
    assert tab.texts(".side h2") == ["naive", "event(end)"]
    restart(tab)
    tab.expect(".side").to_have_count(1)


def test_mistakes_are_shown(tab, served):
    restart(tab.open(served), flock="many")
    tab.expect("#mistake").to_contain_text("flock cannot be 'many'")
    assert "400" in tab.errors.pop()  # The browser logs the refusal.
    restart(tab, breaks=2.5)
    tab.expect("#notices").to_contain_text("ZeroDivisionError")
    tab.expect("#mistake").to_be_empty()
    assert tab.read("[state.growing, state.runs[0].to]") == [False, 2.5]


@pytest.mark.slow
def test_it_asks_only_for_what_is_watched_and_forgets_the_past(tab, served):
    restart(tab.open(served))
    tab.wait("state.playing").press(" ")
    tab.page.get_by_label("energy", exact=True).uncheck()
    tab(".space canvas").focus()
    tab.press("+", "+").page.wait_for_timeout(300)
    asked = len(advances(tab))
    tab.page.wait_for_timeout(300)
    assert len(advances(tab)) == asked
    tab.read("module.memory.rows = 200", module="live")
    tab.press(*"]]]]", " ").wait("state.time > 40").press(" ")
    last = advances(tab)[-1]
    x0, y0, x1, y1 = last["region"]
    assert last["measures"] == ["sheep", "grass"]
    assert 0 < x0 < x1 < 12 and 0 < y0 < y1 < 12
    begins, oldest = tab.read("[state.runs[0].from, state.runs[0].records.all[0].to]")
    assert 10 < begins <= oldest
    assert tab.read("sides[0].space.marks.size") >= 144  # So few are all recorded.


def test_the_page_needs_the_printed_address(tab, served):
    tab.open(served).page.reload()
    tab.expect(".side").to_have_count(1)
    # Not in the tab, which would go on to ask for an icon, and log that refusal at any time.
    refusal = tab.page.request.get(served.partition("?")[0])
    assert refusal.status == 403
    assert served.partition("token=")[2] not in refusal.text()
