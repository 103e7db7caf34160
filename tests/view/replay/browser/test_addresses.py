"""What the address holds, and times that are pasted into it."""

import pytest

from evsim import Simulation
from evsim.scenarios import atm

ATM = ("atm", "--until", 60)


def go(tab, address):
    tab.page.evaluate("address => location.hash = address", address)
    return tab.settle()


def test_the_address_follows_the_clock_during_play(tab, view):
    time = "Number(new URLSearchParams(location.hash.slice(1)).get('t'))"
    first = tab.open(view(*ATM)).press(" ").wait(f"{time} > 0").read(time)
    assert tab.wait(f"{time} > {first}").read("state.playing")


def test_the_filter_and_a_wait_survive_a_reload(tab, view):
    trace = Simulation(atm.model(), trace=True).run(60).trace
    wait = next(r for r in trace if r.start and r.start > r.decided)
    tab.open(view(*ATM) + f"#t={wait.decided}&agent={wait.source}").press("y")
    chosen = {"#lanes": "all", "#family": "Machine", "#interaction": "Withdraw"}
    for control, value in chosen.items():
        tab(control).select_option(value)
    tab("#ids").fill("2, 7-9")
    before = tab.wait("location.hash.includes('7-9')").read("state.filter"), tab.texts(".wait")
    tab.page.reload()
    tab.expect(".answer").to_be_visible()
    assert (tab.read("state.filter"), tab.texts(".wait")) == before
    assert {control: tab(control).input_value() for control in chosen} == chosen
    usual = {"lanes": "active", "family": "", "interaction": "", "ids": None}
    assert go(tab, "t=1&lanes=x&family=Nobody&ids=-").read("state.filter") == usual


@pytest.mark.parametrize(
    "spell",
    [repr, "{:.12g}".format, lambda time: repr(time).replace(".", ",")],
    ids=["trace.csv", "explain", "a decimal comma"],
)
def test_a_pasted_time_lands_on_its_event(tab, view, spell):
    trace = Simulation(atm.model(), trace=True).run(60).trace
    reads = [r for r in trace if r.interaction == "Read"]
    hashes = [f"#t={spell(r.decided)}&agent={r.source}&why={spell(r.decided)}" for r in reads]
    landed = f"""{hashes}.map((hash) => {{
        module.readAddress(hash);
        return state.why?.at === state.time && state.why.record;
    }})"""
    assert tab.open(view(*ATM)).read(landed, module="address") == [r.id for r in reads]
    early = next(r for r in reads if round(r.decided, 7) > r.decided)
    go(tab, f"t={spell(early.decided)}").expect(".caption").to_contain_text(
        f"Client {early.source} starts Read"
    )
    assert go(tab, "t=43.5").read("state.time") == 43.5
