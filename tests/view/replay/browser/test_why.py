"""What the page answers for a waiter, and what it says at each stop, against the trace."""

import re

import pytest
from click.testing import CliRunner

from evsim import Simulation, explain
from evsim.cli import main
from evsim.loading.scenario import load_scenario
from evsim.scenarios import atm, hospital, life, sir
from evsim.study.explain.prospects import waiters_ahead
from tests import ward

ATM = ("atm", "--until", 120)
WARD = (ward.__file__, "--until", 20)


def short(time):
    return f"{round(time, 2):g}"


def lists(tab):
    """Each heading of the panel, with its lines."""
    rows = tab(".wait .row").all()
    lines = [
        [" ".join(text.split()) for text in r.locator("h4, li").all_inner_texts()] for r in rows
    ]
    return {title: rest for title, *rest in lines}


def longest_queue():
    """A time, the records that are running then, and those that are waiting, in order."""
    uses = [r for r in Simulation(atm.model(), trace=True).run(120).trace if r.targets[:1] > (1,)]
    waiting = {t / 2: [r for r in uses if r.decided <= t / 2 < r.start] for t in range(200)}
    time = max(waiting, key=lambda t: len(waiting[t]))
    running = sorted((r for r in uses if r.start <= time < (r.end or 120)), key=lambda r: r.end)
    assert len(waiting[time]) > 8
    return time, running, waiting[time]


@pytest.mark.parametrize("how", ["whole", "late", pytest.param("compiled", marks=pytest.mark.slow)])
def test_a_waiter_is_told_the_holders_now_those_ahead_and_its_start(tab, view, how):
    time, running, (*ahead, own) = longest_queue()
    more = {"whole": (), "late": ("--from", (own.decided + time) / 2), "compiled": ("--compiled",)}
    tab.open(view(*ATM, *more[how]) + f"#t={time}&agent={own.source}")
    tab.page.get_by_role("button", name="Why is it waiting?").click()
    tab.expect(".answer").to_contain_text(f"since {short(own.decided)}: {len(ahead) + 1}th in the")
    assert tab.read("state.time") == time
    tab(".wait").get_by_text(re.compile(r"and \d+ more")).click()
    targets, before, _ = lists(tab.settle()).values()
    assert targets == [
        f"Machine {r.targets[0]} the target of Client {r.source}'s Withdraw until {short(r.end)}"
        for r in running
    ]
    assert [int(line.split()[1]) for line in before] == [r.source for r in ahead]
    tab.expect(".ending").to_contain_text(f"at {short(own.start)} with Machine {own.targets[0]},")
    began = {
        "whole": "for one of Machine 2",
        "late": "this page begins",
        "compiled": "not tell why",
    }
    tab.expect(".wait").to_contain_text(began[how])
    tab.page.get_by_role("button", name="Go there").click()
    tab.expect("#doing").to_contain_text("is doing Withdraw")


def test_explain_gives_the_same_answer():
    time, running, (*ahead, own) = longest_queue()
    now, before, end = explain(atm.model(), own.source, time)[-1].afterwards.splitlines()
    assert all(f"Client {r.source}'s Withdraw until {r.end:.12g}" in now for r in running)
    assert re.findall(r"Client (\d+)", before) == [str(r.source) for r in ahead[:5]]
    assert end == f"It starts at {own.start:.12g}, with Machine {own.targets[0]}."


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
@pytest.mark.parametrize(
    ("name", "until"),
    [("theatre", 300), ("callcentre", 80), ("philosophers", 40), ("hospital", 60), ("clinic", 450)],
)
def test_those_ahead_are_the_kernels(tab, view, name, until):
    simulation = Simulation(load_scenario(name).module.model())
    matrix, truth = simulation._evsim.kernel.matrix, []
    for time in (until * (n + 0.377) / 90 for n in range(90)):
        simulation.run(time)
        waits = [wait for rule in matrix.rules for wait in rule.waiters]
        truth += [[w.id, time, [other.id for other in waiters_ahead(matrix, w)]] for w in waits]
    ids = "module.aheadOf(state.runs[0], state.runs[0].records.get(id), time).map((r) => r.id)"
    tab.open(view(name, "--until", until))
    assert tab.read(f"{truth}.map(([id, time]) => [id, time, {ids}])", module="queues") == truth
    assert any(ahead for _, _, ahead in truth)


def test_a_later_decision_is_never_given_for_an_earlier_one(tab, view):
    _, (use, _), _ = longest_queue()
    time = (use.start + use.end) / 2
    tab.open(view(*ATM, "--from", time) + f"#t={time}&agent={use.source}").press("y")
    tab.expect("#why").to_contain_text(f"It decided on Withdraw at {short(use.decided)}, and this")
    assert tab.read("[state.why, state.time]") == [None, pytest.approx(time)]


def test_a_wait_through_a_change_of_shift_and_its_resumption(tab, view):
    tab.open(view(*WARD) + "#t=7.5&agent=4&why=wait")
    assert tab.texts(".answer, .cause, .ending") == [
        "At time 7.5, Routine 4 is waiting to go on with Treat since 5: 3rd in the queue, "
        "behind 2 more urgent; it has reserved Room 2; no Nurse is on duty until 8.",
        "It was interrupted at 5, as Nurse 1 went off duty, and keeps its place.",
        "It goes on at 10 with Nurse 1, Room 2, after a wait of 5. Go there",
    ]
    assert lists(tab) == {
        "Its targets: Nurse (2)": ["Nurse 1 off duty until 8", "Nurse 0 off duty (break) until 9"],
        "Its targets: Room (1)": ["Room 2 reserved for Routine 4's Treat"],
        "Ahead of it (2)": [
            "Urgent 7 1st, waiting to Rescue since 6.5, more urgent",
            "Urgent 8 2nd, waiting to Rescue since 7, more urgent",
        ],
        "How it began": [],
    }
    tab.seek(6).expect(".ending").to_contain_text("overtaken by 2 more urgent")
    tab.seek(3).choose(5).press("y").expect(".wait").to_contain_text(
        "Routine 3's Treat until 4.5, then off duty until 9"
    )


def test_a_pre_emption_names_who_did_it(tab, view):
    page = view("theatre", "--until", 240)
    cut = "state.runs[0].records.all.find((r) => r.resumes !== null && r.start > r.from)"
    source, time = tab.open(page).read(f"(({{ source, from }}) => [source, from])({cut})")
    tab.open(f"{page}#t={time}&agent={source}&why=wait")
    tab.expect(".cause").to_contain_text(re.compile(r"interrupted at .* by Emergency \d+'s Rescue"))
    tab.expect(".caption").to_contain_text(f"Elective {source} is interrupted in Prepare by Emerg")


def test_the_targets_of_a_wait_follow_the_staff_who_come_and_go(tab, view):
    simulation = Simulation(hospital.model(day_nurses=1, night_nurses=1))
    page = view("hospital", "--until", 40, "--set=day_nurses=1", "--set=night_nurses=1")
    truth = []
    for time in range(1, 390, 3):
        simulation.run(time / 10 + 0.003)
        waits = [
            a._evsim.claim or a._evsim.free_wait for a in simulation.world.agents(hospital.Patient)
        ]
        waits = [wait for wait in waits if wait and wait.start is None]
        truth += [[w.id, time / 10 + 0.003, sorted(a.id for a in w.candidates)] for w in waits]
    ids = "module.targetsOf(state.runs[0], state.runs[0].records.get(id), time)[0].ids"
    shown = tab.open(page).read(f"{truth}.map(([id, time]) => [id, time, {ids}])", module="queues")
    assert shown == truth
    assert len({id for id, _, _ in truth}) < len({(id, *found) for id, _, found in truth})


@pytest.mark.parametrize("beds", [20, 70])
def test_all_the_beds_are_counted(tab, view, beds):
    trace = Simulation(hospital.model(beds=beds, rate=9), trace=True).run(12).trace
    wait = next(r for r in trace if r.interaction == "Admit" and r.start != r.decided)
    page = view("hospital", "--until", 12, "--set", f"beds={beds}", "--set", "rate=9")
    tab.open(f"{page}#t={wait.decided}&agent={wait.source}").press("y")
    tab.expect(".wait").to_contain_text(f"Its targets: Bed ({beds})")
    tab(".wait").get_by_text("why?").click()
    tab.expect(".verdict").to_contain_text(f"one of Bed 0, Bed 1, Bed 2 and {beds - 3} more.")


def test_a_folder_says_what_it_cannot_tell_of_a_waiter(tab, view, tmp_path):
    CliRunner().invoke(main, ["run", ward.__file__, "--until", "20", "--out", str(tmp_path / "o")])
    tab.open(view(tmp_path / "o") + "#t=3&agent=5&why=wait")
    tab.expect(".limits").to_contain_text("does not tell whom it waits for, or the order")
    assert lists(tab)["Waiting before it (1)"] == ["Agent 4 waiting to Treat since 1"]
    assert "in the queue" not in tab("#inspector").inner_text()
    tab.seek(2).expect(".caption").to_have_text("Agent 6 starts Rescue on Agent 1.")
    tab.seek(9).choose(3).expect("#doing").to_contain_text("the trace does not tell which")


def test_the_target_of_a_rate_is_told_why(tab, view):
    trace = Simulation(sir.model(people=40), trace=True).run(2).trace
    record = next(r for r in trace if r.targets)
    page = view("sir", "--set", "people=40", "--until", 2)
    tab.open(f"{page}#t={record.start}&agent={record.targets[0]}")
    tab.page.get_by_role("button", name="Why did that happen?").click()
    tab.expect(".verdict").to_contain_text(f"Infected {record.source} starts Infect")
    tab.expect(".turn").to_contain_text("comes up at random")
    tab.expect("#agent-name").to_have_text(f"Infected {record.targets[0]}")


def test_the_schedule_is_part_of_the_answer(tab, view):
    page = view(
        "life", "--until", 3, "--set", "size=4", "--engines", "naive:fixed,naive:synchronous"
    )
    tab.open(page + "#t=1&agent=5").press("y")
    tab.expect(".turn").to_contain_text("6th of 16 decisions at this instant, in a fixed order")
    simulation = Simulation(life.model(size=4), "naive", schedule="fixed")
    was, now = (
        simulation.run(t) and simulation.world.values(life.Cell, "on").tolist() for t in (1, 2)
    )
    cell = next(id for id in range(16) if was[id] != now[id])
    told = f"At 1, its on goes from {was[cell]} to {now[cell]}."
    tab.choose(cell).press("y").expect(".effect").to_have_text(told, ignore_case=True)
    tab.open(page + "#t=1&agent=5&side=1").press("y")
    tab.expect(".turn").to_contain_text("Updating is synchronous")


STOPS = """(async () => {
    const { goToEvent, lastTime } = await import("evsim/state.js");
    const told = [];
    while (state.time < lastTime()) {
        goToEvent(1);
        told.push(module.caption(state.runs[0])[0]);
    }
    return told;
})()"""
SLOW = [
    "theatre --until 200",
    "clinic --until 400",
    "sir --until 3",
    "life --until 4 --set size=5",
    "factory --until 100",
    "callcentre --until 20",
    "philosophers --until 30",
    "hospital --until 30 --engine parallel --step 0.05",
    "hospital --until 40 --from 20.5",
    "sheep --until 6 --set side=9 --set jitter=0.3 --set sheep=20 --region 2,2,6,6",
    "hospital --until 40 --compiled",
]


@pytest.mark.parametrize(
    "words",
    [
        "hospital --until 60",
        "atm --until 60 --engine naive --step 0.1",
        *(pytest.param(words, marks=pytest.mark.slow) for words in SLOW),
    ],
)
def test_every_stop_says_what_happened(tab, view, words):
    *told, last = tab.open(view(*words.split())).read(STOPS, module="words")
    events = [re.sub(r"Forbidden: [^.]*\.( The same[^.]*\.)?", "", text).strip() for text in told]
    silent = re.compile(r"$|Now |Nothing is|This is|.*(undefined|null|NaN)")
    assert len(told) >= 3 and [text for text in events if silent.match(text)] == []
    assert not last.startswith(("Now ", "Nothing is"))


def test_a_change_of_shift_is_told(tab, view):
    tab.open(view("hospital", "--until", 60, "--set", "day_nurses=6") + "#t=8")
    tab.expect(".caption").to_contain_text("6 Nurse agents appear")


BIRTHS = """
from evsim import *

def model():
    Cat, Dog, Fox, Hen = (type(name, (Agent,), {}) for name in ("Cat", "Dog", "Fox", "Hen"))
    def setup(world):
        for time, born in enumerate([[Cat] * 4 + [Dog], [Cat, Cat, Dog, Fox, Hen], [Agent] * 5]):
            world.at(time + 1, lambda world, born=born: [*map(world.spawn, born)])
    return Model([], setup)
"""


def test_many_alike_are_counted_by_family(tab, view, tmp_path):
    (file := tmp_path / "births.py").write_text(BIRTHS)
    tab.open(view(file, "--until", 4))
    told = [tab.press("ArrowRight").texts(".caption")[0] for _ in range(3)]
    assert told == ["4 Cat and 1 Dog agents appear.", "5 agents appear.", "5 Agents appear."]
