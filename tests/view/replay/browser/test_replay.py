"""Saved pages of the bundled scenarios, checked against the same runs in Python."""

import re

import pytest

from evsim import Simulation, audit, explain
from evsim.loading.scenario import bundled, load_scenario
from evsim.scenarios import atm, hospital, sheep, sir
from tests.tiny import few_agents

ATM = ("atm", "--until", 60)
BOTH = (*ATM, "--engines", "naive,event")
SHEEP = ("sheep", "--until", 6, "--set", "side=12", "--set", "sheep=20")


def run_atm(engine="event"):
    return Simulation(atm.model(), engine, trace=True).run(60)


QUICK = ("atm", "sheep")


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in bundled()]
)
def test_every_scenario_fits_a_projector_and_a_phone(tab, view, name):
    until = {"atm": 20, "hospital": 20, "philosophers": 20, "clinic": 100}.get(name, 2)
    few = [f"--set={k}={v}" for k, v in few_agents(load_scenario(name).module).items()]
    tab.open(view(name, "--until", until, *few)).seek(50 if name == "clinic" else 1.5)
    tab.expect("h1").to_contain_text(name)
    size = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert tab.read(size) == [1280, 720]
    tab.page.set_viewport_size({"width": 390, "height": 800})
    assert tab.settle().read(size)[0] == 390
    assert tab.read("sides[0].space.marks.size > 0 && sides[0].ledger.lanes.length > 0")


def test_play_pause_and_speed(tab, view):
    tab.open(view(*ATM))("#play").click()
    tab.wait("state.time > 0.1").press(" ")
    stopped = tab.read("state.time")
    assert tab.settle().read("[state.time, state.playing]") == [stopped, False]
    tab.press(*"]]]]]]", " ").wait("!state.playing")
    tab.expect("#speed").to_have_value("100")
    tab.expect("#time").to_have_text("60.00")
    assert tab.read("state.window.from + state.window.span") == pytest.approx(60)


def test_stepping_visits_the_times_of_the_trace(tab, view):
    times = sorted({t for r in run_atm().trace for t in (r.decided, r.start, r.end) if t})
    tab.open(view(*ATM))
    visited = [tab.press("ArrowRight").read("state.time") for _ in range(8)]
    assert visited == pytest.approx(times[:8], abs=1e-5)
    assert tab.press("ArrowLeft").read("state.time") == visited[-2]


def test_scrubbing_moves_every_panel(tab, view):
    result = run_atm()
    time = next(t for t, n in zip(result.series["time"], result.series["queue"], strict=True) if n)
    held = [r for r in result.trace if r.decided <= time < r.end and r.interaction == "Withdraw"]
    waiting = sum(r.start > time for r in held)
    tab.open(view(*ATM)).seek(time)
    assert tab.texts(".measure")[0] == f"queue {waiting}"
    assert f"Withdraw 2 +{waiting} waiting" in tab.texts(".entry")
    assert f"{waiting} waiting to Withdraw" in tab.texts(".caption")[0]
    ends = sorted((r.end, r.source) for r in held if r.start <= time)
    pending = [line for line in tab.texts("#pending tr") if "Withdraw" in line]
    assert pending == [f"{round(end, 2):g} end Client {source}: Withdraw" for end, source in ends]
    tab(".plot").first.click(position={"x": 1, "y": 9})
    tab.expect("#time").to_have_text("0.00")


def test_clicking_an_agent_shows_its_fields_at_that_time(tab, view):
    simulation = Simulation(sheep.model(side=12, sheep=20))
    simulation.run(3)
    ewe = simulation.world.agents(sheep.Sheep)[0]
    tab.open(view(*SHEEP)).seek(3)
    box = tab(".space").bounding_box()
    scale = (min(box["width"], box["height"]) - 2) / 12
    x, y = box["width"] / 2 + (ewe.x - 6) * scale, box["height"] / 2 - (ewe.y - 6) * scale
    tab(".space canvas").click(position={"x": x, "y": y})
    tab.expect("#agent-name").to_have_text(f"Sheep {ewe.id}")
    assert f"energy {ewe.energy:g}" in tab.texts("#fields div")
    tab.press("Escape").expect("#inspector").to_be_hidden()


def test_why_agrees_with_explain_and_survives_in_the_address(tab, view):
    waiter = next(r for r in run_atm().trace if r.start and r.start > r.decided)
    (told,) = explain(atm.model(), waiter.source, waiter.decided)
    tab.open(view(*ATM)).seek(round(waiter.start, 1) + 0.1).choose(waiter.source)
    tab("#history tr").filter(has_text="waited").get_by_text("why?").click()
    tab.expect(".verdict").to_contain_text(told.summary.partition(", ")[2])
    shown = tab.texts(".decision li")
    assert len(shown) == len(told.candidates)
    for line, candidate in zip(shown, told.candidates, strict=True):
        assert line.startswith(f"{candidate.fate} {candidate.name}".strip())
    tab.wait("location.hash.includes('why=')").page.reload()
    tab.expect(".verdict").to_be_visible()
    assert tab.texts(".decision li") == shown
    assert tab.read("state.time") == pytest.approx(waiter.decided, abs=1e-5)


def test_a_rate_names_its_agents_as_they_were_before_its_effect(tab, view):
    trace = Simulation(sir.model(people=40), trace=True).run(2).trace
    page = view("sir", "--set", "people=40", "--until", 2)
    for name in ("Infect", "Recover"):
        record = next(r for r in trace if r.interaction == name)
        what = name + "".join(f" on Susceptible {id}" for id in record.targets)
        tab.open(page).seek(2).choose(record.source)
        tab("#history tr").filter(has_text=what).get_by_text("why?").click()
        tab.expect(".verdict").to_contain_text(f"Infected {record.source} starts {what}.")
        tab.expect(".side").to_contain_text(f"Infected {record.source} does {what}; ")


def test_an_explanation_closes_in_on_the_candidates(tab, view):
    tab.open(view(*SHEEP) + "#t=2&agent=150").press("y")
    assert tab.read("state.camera.zoom") > 1
    assert tab.press("Escape").read("[state.camera.zoom, state.agent]") == [1, 150]


def test_side_by_side_marks_what_the_audit_finds(tab, view):
    overlaps = audit(run_atm("naive")).overlaps
    tab.open(view(*BOTH))
    assert tab.texts(".overlaps") == [f"{len(overlaps)} forbidden overlaps", "no forbidden overlap"]
    tab.page.get_by_role("button", name="Next overlap").click()
    first = overlaps[0]
    tab.expect(".caption.forbidden").to_contain_text(f"Forbidden: Machine {first.agent} is in")
    assert tab.read("[state.time, state.agent]") == [first.start, first.agent]
    red = """[...document.querySelectorAll(".side :is(.space, .scroller) > canvas")].map((c) =>
        new Uint32Array(c.getContext("2d").getImageData(0, 0, c.width, c.height).data.buffer)
          .includes(0xff1c16c4))"""
    assert tab.settle().read(red) == [True, True, False, False]
    bars = tab.read(
        f"sides[0].ledger.lanes.find((l) => l.id === {first.agent}).bars"
        ".map((bar) => [bar.record.id, bar.top])"
    )
    assert dict(bars)[first.first.id] != dict(bars)[first.second.id]
    later = next(o for o in overlaps if (o.start, o.agent) > (first.start, first.agent))
    assert tab.press("o").read("[state.time, state.agent]") == [later.start, later.agent]


def test_ledger_filters_zooms_and_selects(tab, view):
    lanes = "sides[0].ledger.lanes.map((lane) => lane.id).filter((id) => id !== null)"
    use = next(r for r in run_atm().trace if r.targets == (3,) and r.start > 2)
    middle = round((use.start + use.end) / 2, 2)
    tab.open(view(*ATM) + f"#t={middle}&from={middle - 2}&span=4")
    within = [r for r in run_atm().trace if r.decided <= middle + 2 and (r.end or 60) > middle - 2]
    targets = {r.targets[0] for r in within if r.start and r.start <= middle + 2}
    assert set(tab.read(lanes)) == {r.source for r in within} | targets
    tab("#family").select_option("Machine")
    assert tab.settle().read(lanes) == [2, 3]
    tab("#ids").fill("3")
    assert tab.settle().read(lanes) == [3]
    tab(".scroller canvas").hover(position={"x": 330, "y": 32})
    tab.expect("#tooltip").to_contain_text("Machine 3: exclusive target")
    tab(".scroller").focus()
    tab.press("ArrowDown").expect("#agent-name").to_have_text("Machine 3")
    assert tab.press("+").read("state.window.span") == pytest.approx(2.5)
    tab.press("d").expect("#follow").not_to_be_checked()


def test_patients_queue_in_order_and_keep_their_beds(tab, view):
    trace = Simulation(hospital.model(beds=2), trace=True).run(12).trace
    waiting = [
        r.source for r in trace if r.interaction == "Admit" and r.start is None and not r.end
    ]
    kept = next(r for r in trace if r.occupancy == "kept" and r.end is None)
    tab.open(view("hospital", "--until", 12, "--set", "beds=2")).press("End")
    places = [tab.read(f"(({{x, y}}) => [x, y])(sides[0].space.marks.get({a}))") for a in waiting]
    assert len(places) > 1 and places == sorted(places) and len({y for _, y in places}) == 1
    tab.choose(kept.targets[0]).expect("#doing").to_contain_text(f"kept by Patient {kept.source}")


def test_help_and_labels(tab, view):
    tab.open(view(*BOTH)).press("?").expect("#help").to_be_visible()
    tab.press("Escape").expect("#help").to_be_hidden()
    tree = tab("body").aria_snapshot()
    assert 'button "Next event"' in tree
    assert not re.search(r"- (button|textbox|combobox|slider|checkbox)(:|$| \[)", tree, re.M)


def test_entering_a_region_is_no_overlap(tab, view):
    tab.open(view(*SHEEP, "--region", "3,3,9,9")).seek(3)
    assert tab.read("[...state.runs[0].agents.values()].some((a) => a.presences.length > 1)")
    tab.expect(".overlaps").to_have_text("no forbidden overlap in what was recorded", timeout=1000)
    assert tab.read("state.camera.zoom") > 1.5


def test_dragging_pans_the_space_and_the_ledger_and_selects_nobody(tab, view):
    def drag(box, dx, dy):
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        tab.page.mouse.move(x, y)
        tab.page.mouse.down()
        tab.page.mouse.move(x + dx, y + dy, steps=3)
        tab.page.mouse.up()
        tab.settle()

    tab.open(view(*SHEEP) + "#t=3&from=2&span=2")
    space = tab.read("sides[0].space.canvas.getBoundingClientRect().toJSON()")
    tab.read("sides[0].space.zoom(4, 200, 200)")
    before = tab.settle().read("state.camera")
    drag(space, -60, 45)
    after = tab.read("state.camera")
    moved = [(after[k] - before[k]) * 4 * space[s] for k, s in (("x", "width"), ("y", "height"))]
    assert moved == pytest.approx([-60, 45], abs=1)
    drag(tab(".scroller").bounding_box(), -90, 0)
    assert 2.2 < tab.read("state.window.from") < 2.6
    assert tab.read("[state.time, state.agent, state.follow]") == [3, None, False]
