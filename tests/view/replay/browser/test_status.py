"""Live mode's states, its reload, and numbers that cover the whole run."""

import threading

import pytest
from click.testing import CliRunner

from evsim import Simulation, audit
from evsim.cli import main
from evsim.scenarios import sheep
from evsim.view.replay import live

SHOP = """
import random
from evsim import *

class Till(Agent):
    takings: int = 0
class Shopper(Agent): pass

def model(shoppers: int = 3, back: float = 0, fails: float = 1e6):
    if shoppers < 0:
        raise ModelError(f"shoppers must be zero or more, not {shoppers}.")
    def take(source, target, world):
        target.takings += 1
    def length(source, target, world):
        return random.uniform(0.5, 1.5)
    pay = Interaction(name="Pay", duration=length, occupancy=EXCLUSIVE, effect=take)
    def setup(world):
        for family in [Till] + [Shopper] * shoppers:
            world.spawn(family)
        world.at(fails, lambda world: 1 / 0)
    def lately(world):
        return world.ledger.mean_waiting("Pay", max(0, world.now - back) if back else 0)
    rows = [Row(Shopper, pay, Till, when_busy=QUEUE)]
    return Model(rows, setup, measures={"queue": lately}, record={Till: ["takings"]})
"""


@pytest.fixture
def shop(tmp_path):
    (file := tmp_path / "shop.py").write_text(SHOP, encoding="utf-8")
    return str(file)


def is_in(tab, state):
    tab.expect("#status").to_have_attribute("data-state", state)
    return tab


@pytest.mark.slow
def test_computing_playing_paused_and_ended(tab, serve, shop, monkeypatch):
    server = serve(shop, "fails=80", until=5)
    is_in(tab.open(server.url), "paused").press(" ")
    is_in(tab, "playing").press(*"]]]")
    is_in(tab, "ended").expect("#status").to_contain_text("has reached 5. Play goes on")
    go_on, advance = threading.Event(), server.live.advance
    monkeypatch.setattr(server.live, "advance", lambda asked: go_on.wait(20) and advance(asked))
    tab.press("End", " ").expect("#status").to_contain_text("slower than this speed")
    go_on.set()
    tab.press(*"]]]]")
    tab.expect("#status").to_contain_text("Ended. An error stopped the run at 80.")


def test_a_change_is_pending_then_refused_then_applied_at_the_same_speed(tab, serve, shop):
    speed = tab.open(serve(shop).url).press("]", "]").read("state.speed")
    field = tab.page.get_by_label("shoppers", exact=True)
    field.fill("-5")
    tab.expect("#status").to_contain_text("The change to shoppers is not applied until you Restart")
    tab("#restart").click()
    tab.expect("#mistake").to_contain_text("shoppers must be zero or more, not -5.")
    tab.expect("#status").to_contain_text("The change to shoppers was refused.")
    tab.expect("[aria-invalid]").to_be_focused()
    assert "400" in tab.errors.pop()
    field.fill("4")
    field.press("Enter")
    tab.expect("#status").to_have_text("Playing.")
    tab.expect("#speed").to_have_value(f"{speed:g}")
    tab.expect("[aria-invalid], #controls .unapplied").to_have_count(0)


def test_a_bundled_scenario_refuses_a_senseless_value_in_its_own_field(tab, serve):
    tab.open(serve("sheep", "side=8", "sheep=9").url)
    (field := tab.page.get_by_label("ripe", exact=True)).fill("30")
    tab("#restart").click()
    tab.expect("#mistake").to_contain_text("ripe must be a share from 0 to 1, not 30")
    assert field.get_attribute("aria-invalid") == "true"
    assert "400" in tab.errors.pop()


@pytest.mark.slow
def test_another_tab_takes_over_and_the_server_goes(tab, serve, shop):
    server = serve(shop)
    is_in(tab.open(server.url), "paused")
    other = tab.page.context.new_page()
    other.goto(server.url)
    other.wait_for_selector(".side")
    other.close()
    is_in(tab, "taken")("#restart").click()
    is_in(tab, "playing").press(" ")
    server.stop()
    is_in(tab, "gone").expect("#status").to_contain_text("still replays it up to")
    asked = []
    tab.page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    tab.page.evaluate("location.reload()")
    tab.settle()
    assert asked == ["beforeunload"]
    tab.page.close()  # A request that is still under way would log another.
    assert all("ERR_CONNECTION" in error for error in tab.errors)
    tab.errors.clear()


def test_a_warning_says_when_its_figures_were_true(tab, serve):
    tab.open(serve("philosophers", "one_by_one=true").url + "#t=30")
    tab.expect("#notices").to_contain_text("As of time")


def test_a_reload_keeps_the_run(tab, serve, shop):
    tab.open(serve(shop).url + "#t=60.5&agent=1").wait("state.time === 60.5 && state.agent === 1")
    tab.press("]", "ArrowRight").wait("!location.hash.includes('t=60.5&')")
    before = tab.read("state.speed"), tab.texts(".caption, #doing, #time")
    tab.page.reload()
    tab.wait("state.time > 60.5 && state.agent === 1")
    assert (tab.read("state.speed"), tab.texts(".caption, #doing, #time")) == before


def test_next_goes_on_to_an_event_that_is_not_yet_computed(tab, serve):
    tab.open(serve("atm", "rate=0.05", until=100).url).wait("!state.computing")
    for _ in range(6):
        tab.press("ArrowRight").wait("state.stepFrom === null")
        assert tab.texts(".caption")[0].startswith("Client")


@pytest.mark.slow
def test_a_measure_may_ask_about_a_window_of_the_ledger(tab, serve, shop):
    tab.open(serve(shop, "back=10").url).choose(2).press(*"]]]]", " ").wait("state.time > 30")
    assert tab.read("[state.notices, state.playing, state.agent]") == [[], True, 2]
    queue = tab.read("state.runs[0].series.get('queue').map(({ value }) => value)")
    assert queue[1:30] == pytest.approx([2] * 29)  # One of the three is always at the till.


@pytest.mark.slow
def test_dropping_old_events_keeps_the_series_and_says_how_far_back_it_goes(tab, serve):
    tab.open(serve("sheep", "side=8", "sheep=20", engine="naive").url)
    tab.read("module.memory.rows = 300", module="live")
    tab.press(*"]]]]]", " ").wait("state.time > 40").press(" ").press("Home")
    first, last = tab.read("[state.time, state.runs[0].to]")
    assert first > 10
    tab.expect("#earliest").to_have_text(f"back to {round(first, 2):g}")
    truth = Simulation(sheep.model(side=8, sheep=20), "naive", trace=True).run(last)
    series = tab.read("state.runs[0].series.get('sheep').map(({ value }) => value)")
    assert series == truth.series["sheep"][: int(last) + 1]
    counted = "[state.runs[0].allOverlaps, state.runs[0].overlaps.size + state.runs[0].unmarked]"
    assert tab.read(counted) == [len(audit(truth, limit=None).overlaps)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("most", [4000, 150], ids=["all recorded", "a crowd"])
def test_the_overlaps_of_the_whole_run_are_counted_at_any_zoom(tab, serve, monkeypatch, most):
    monkeypatch.setattr(live, "MOST_WATCHED", most)
    server = serve("sheep", "side=20", "sheep=60", engine="naive")
    tab.open(server.url).read("module.memory.rows = 1500", module="live")
    tab(".space canvas").focus()
    tab.press(*"++++]]]]", " ").wait("state.time > 20").press(" ").page.wait_for_timeout(600)
    until = server.live._simulations[0].world.now
    found = audit(Simulation(sheep.model(side=20, sheep=60), "naive", trace=True).run(until))
    total, marked = len(found.overlaps) + found.unlisted, tab.read("state.runs[0].overlaps.size")
    tab.expect(".overlaps").to_have_text(f"{total:,} forbidden overlaps, {marked:,} marked")


def test_a_late_page_says_since_when_it_counts(tab, view):
    tab.open(view("atm", "--from", 30, "--until", 60, "--engine", "naive"))
    tab.expect(".overlaps").to_contain_text("forbidden overlaps since 30")


def test_a_long_series_is_thinned_to_its_outline(tab, view):
    thinned = """(() => {
        const [series, time] = [new module.Series(), [...Array(60000).keys()]];
        series.add({ time, n: time.map((t) => (t === 777 ? 99 : t % 7)) });
        series.thinBefore(50000);
        const all = series.get("n");
        return [all.length, all[0].at, all.some((s) => s.value === 99), series.countAfter(49999)];
    })()"""
    size, *rest = tab.open(view("atm", "--until", 60)).read(thinned, module="series")
    assert size < 17_000 and rest == [0, True, 10_000]


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("return world.ledger", "return 100 * world.ledger", "another 'queue' at time 1"),
        ("takings += 1", "takings += 100", "another 'takings' of agent 0"),
        ("return world.ledger", "return 9 if world.now % 1 else world.ledger", "at time 6.5"),
    ],
)
def test_a_folder_shows_its_own_numbers_after_an_edit(tab, view, shop, tmp_path, old, new, told):
    edited, folder = tmp_path / "edited.py", tmp_path / "run"
    CliRunner().invoke(main, ["run", shop, "--until", "6.5", "--out", str(folder)])
    text = SHOP.replace(old, new).replace("100 * world.ledger", "world.now and 100 * world.ledger")
    edited.write_text(text.replace("world.now and", "None if not world.now else"), encoding="utf-8")
    tab.open(view(folder, "--scenario", edited) + "#t=6.5&agent=0")
    tab.expect("#notices").to_contain_text(told)
    assert tab.texts(".measure .value") == ["2"] and tab.texts("#fields div") == []
    tab.requests.clear()
    tab.open(view(folder, "--scenario", shop) + "#t=6.5&agent=0")
    tab.expect("#read-at").to_contain_text("From a new run of the scenario")
