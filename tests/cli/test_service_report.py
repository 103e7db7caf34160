import json
from pathlib import Path

import pytest

from evsim import EvsimError, load_run
from tests.store.stored_cases import STORED

# Five come at 0, and a service takes 2.
COUNTER = """
from evsim import *

class Client(Agent): pass
class Clerk(Agent): pass

class Serve(Interaction):
    occupancy, duration = EXCLUSIVE, 2
    def effect(self, source, target, world):
        world.observe("[bold]fee", 12.5)
        world.remove(source)

def model():
    def setup(world):
        for family in [Clerk] + [Client] * 5:
            world.spawn(family)
    rows = [Row(Client, Serve(), Clerk, when_busy=QUEUE)]
    return Model(rows, setup, measures={"clients": lambda world: world.count(Client)})

UNTIL, WARMUP = 7, 3
"""


@pytest.fixture
def run(evsim):
    Path("counter.py").write_text(COUNTER)
    return lambda *words: evsim("run", "counter.py", *words)


def lines(done):
    assert done.exit_code == 0, done.output
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_the_report(run):
    printed = lines(run())
    for line in (
        "The measures' mean, min and max leave out the samples before 3",
        "clients 2 2.8 2 4",
        "Service report: from time 3 to 7, after a warm-up",
        "Serve 2 0.5 0 1 2 3",
        "Serve.wait 2 5 1.414 5 5.8 5.9 5.98 6",
        "[bold]fee 2 12.5 0 12.5 12.5 12.5 12.5 12.5",
        "Clerk 1 100.0%",
    ):
        assert line in printed
    assert printed[-1].startswith("Still waiting for Serve: 1. The longest is Client ")


def test_the_option_wins_over_the_scenario(run):
    assert "Service report: from time 0 to 7, with no warm-up" in lines(run("--warmup", "0"))
    too_long = "Service report: nothing counts yet, as the warm-up lasts until time 9"
    assert too_long in lines(run("--warmup", "9"))
    assert "warmup must be zero or more" in run("--warmup", "-1").stderr


def test_a_model_without_queues_has_no_report(evsim, scenario):
    assert "Service" not in evsim("run", scenario(), "--until", "2").stdout
    observing = scenario("world.observe('size', 3)", name="observing.py")
    printed = lines(evsim("run", observing, "--until", "2"))
    assert "Observed values: from time 0 to 2, with no warm-up" in printed


def test_json_and_the_folder(run):
    printed = json.loads(run("--json", "--out", "out").stdout)
    assert (printed["warmup"], printed["statistics"]["Serve.wait.mean"]) == (3, 5)
    stored = load_run("out").statistics
    assert stored == printed["statistics"]
    assert (stored.warmup, stored.until, [*stored.notes]) == (3, 7, printed["notes"])
    Path("out/run.json").write_text(json.dumps(printed | {"statistics": {"Serve.done": "2"}}))
    with pytest.raises(EvsimError, match="damaged: 'statistics' cannot be"):
        load_run("out")


def test_an_older_folder_says_that_it_has_none():
    result = load_run(next((STORED / "run-2").rglob("run.json")).parent)
    with pytest.raises(EvsimError, match="saved by a version of evsim that kept none"):
        _ = result.statistics


def test_resuming(run, evsim):
    def statistics(done):
        return json.loads(done.stdout)["statistics"]

    run("--until", "4", "--checkpoint", "at-4.evsim")
    for words in ((), ("--warmup", "5")):
        resumed = evsim("resume", "at-4.evsim", "--until", "7", "--json", *words)
        assert statistics(resumed) == statistics(run("--json", *words))
