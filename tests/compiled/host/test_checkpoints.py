"""A checkpoint that either kernel saved resumes on either, as one plain run would go on."""

import json
import random
import subprocess
import sys
from itertools import product

import pytest

from evsim import (
    SKIP,
    Agent,
    Box,
    Linear,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.compiled import machine
from evsim.engine.layers import Observer
from evsim.scenarios import atm, empires, epidemic, genes, hospital, movers, predators, sheep, wolf
from tests.compiled.samples import random_model, slow_except
from tests.oracles import chaos
from tests.tiny import ENGINES, A, B, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

KERNELS = (False, True)


@pytest.fixture
def reload(tmp_path):
    def save_and_load(simulation, compiled=True, **changes):
        save_checkpoint(simulation, tmp_path / "saved")
        return load_checkpoint(tmp_path / "saved", compiled=compiled, **changes)

    return save_and_load


def random_run(seed):
    """A way to build it on either kernel, and three times to cut it at."""
    rng = random.Random(seed)
    if seed // 8 % 2:
        model = random_model(seed, process=False, scarce=seed % 3 > 0)
    else:
        model = chaos.random_model(seed, grain=rng.choice([0.0, 0.5]), process=False)
    engine, effects = [*product(ENGINES, ["start", "end"])][seed % 8]
    options = {"step": 0.5, "every": 2, "trace": True}
    cuts = sorted(rng.choice([rng.uniform(0, 24), rng.randint(0, 24)]) for _ in range(4))
    return lambda on: Simulation(model, engine, seed, effects, compiled=on, **options), cuts


def ending(simulation):
    result, ledger = simulation.run(30), simulation.world.ledger
    past = [ledger.utilisation(chaos.Thing, 3, 20), ledger.mean_count(chaos.Elder, 1, 29)]
    return (
        result.trace[:],
        result,
        past,
        [*map(ledger.utilisation, simulation.world.agents(chaos.Thing))],
    )


@pytest.mark.parametrize("seed", slow_except(range(16), 1))
def test_every_pairing_of_kernels_equals_one_plain_run(eager_collector, reload, seed, monkeypatch):
    # Or an update would be compiled midway, which is not what the last line asks about.
    monkeypatch.setattr("evsim.compiled.host.timer_code.OFTEN", 10**9)
    build, cuts = random_run(seed)
    # Each order has all four pairings.
    first, *rest = random.Random(seed).choice(["ppccp", "pccpp", "ccppc", "cppcc"])
    pieces, left = build(first == "c"), []
    build(True)
    loaded = set(machine._loaded)
    for cut, kernel in zip(cuts, rest, strict=True):
        before = pieces.run(cut)
        left.append(pieces)
        pieces = reload(pieces, kernel == "c")
        assert pieces.result() == before
    whole = ending(build(False))
    assert ending(pieces) == whole
    assert ending(next(saved for saved in left if saved._evsim.compiled)) == whole
    assert set(machine._loaded) == loaded


def stop_after(simulation, events, monkeypatch):
    """Press Ctrl-C after about this many more events, which is mostly within an instant."""
    kernel, left = simulation._evsim.kernel, iter(range(events))

    def press():
        if next(left, None) is None:
            simulation._evsim.ctrl_c = kernel.errors.paused = True

    class Pressing(Observer):
        def wants_decision(self, agent):
            return press() or False

        def record_changed(self, record):
            press()

    with monkeypatch.context() as patch:
        if simulation._evsim.compiled:
            follow = kernel.runtime.follow
            patch.setattr("evsim.compiled.host.activation.BUDGET", 1)
            patch.setattr(kernel.runtime, "follow", lambda: (press(), follow()))
        else:
            kernel.observers.append(Pressing())
        with pytest.raises(KeyboardInterrupt):
            simulation.run(30)
    kernel.observers.clear()


@pytest.mark.parametrize("seed", slow_except(range(16, 32, 3), 19))
def test_a_cut_within_an_instant(eager_collector, reload, monkeypatch, seed):
    (build, _), rng = random_run(seed), random.Random(seed)
    pieces = build(True)
    for compiled in (True, False, True, True, False, True):
        if pieces.world.now < 10:
            stop_after(pieces, rng.randint(0, 12), monkeypatch)
        pieces = reload(pieces, compiled)
        assert pieces.result().partial
    assert ending(pieces) == ending(build(False))


@pytest.mark.parametrize("seed", slow_except(range(32, 48, 3), 35))
def test_a_fork_with_another_seed_is_the_same_on_both_kernels(eager_collector, reload, seed):
    (build, cuts), endings = random_run(seed), []
    for compiled in KERNELS:
        fork = build(compiled)
        for cut, other in zip(cuts[:3], (5, None, 6), strict=True):
            fork.run(cut)
            fork = reload(fork, compiled, seed=other)
        endings.append(ending(fork))
    assert endings[0] == endings[1]


def test_an_inherited_decision_does_not_pass_for_a_later_one(reload):
    def wake_all(world):
        for agent in world.agents(A):
            world.wake(agent)

    saved = simulate([Row(A, act("Go"))], *[A] * 9, lambda world: world.at(2, wake_all))
    saved.run(2)
    assert reload(saved, seed=1).run(4) == reload(saved, False, seed=1).run(4)


@pytest.mark.parametrize(
    "scenario",
    slow_except([atm, empires, epidemic, genes, hospital, movers, predators, sheep, wolf], empires),
)
def test_a_scenarios_copied_classes_use_the_code_that_was_compiled(reload, scenario):
    plain, fast = (Simulation(scenario.model(), trace=True, compiled=on) for on in KERNELS)
    plain.run(2.3), fast.run(2.3)
    loaded = set(machine._loaded)
    resumed = [reload(plain), reload(fast), reload(fast, False)]
    assert set(machine._loaded) == loaded
    assert [each.run(5) for each in (*resumed, fast)] == [plain.run(5)] * 4


def test_a_copied_class_that_is_no_family_uses_the_code_that_was_compiled(reload):
    class Fast:
        rate = 2
        log = []  # With state on the class, the loaded run must have a copy of it.

    class Counter(Agent):
        n: int = 0

    chosen = Fast

    def count(source, target, world):
        source.n += Fast.rate if chosen == Fast else 1

    saved = simulate([Row(Counter, act("Count", effect=count))], Counter, compiled=True)
    saved.run(1)
    loaded = set(machine._loaded)
    resumed = reload(saved)
    assert set(machine._loaded) == loaded
    assert resumed.run(3) == saved.run(3)
    assert resumed.world.values(Counter, "n").tolist() == [6]


def test_a_fork_takes_new_values_and_the_callers_own_classes(reload):
    saved, results = Simulation(hospital.model(beds=3), trace=True, compiled=True), []
    saved.run(40)
    for compiled in KERNELS:
        fork = reload(saved, compiled, model=hospital.model(beds=3, care=0.25))
        fork.world.spawn(hospital.Bed)
        results.append(fork.run(90))
    assert results[0] == results[1] != saved.run(90)

    class Cot(hospital.Bed):
        pass

    beds = fork.world.count(hospital.Bed)
    fork.world.spawn(Cot)
    assert fork.world.count(hospital.Bed) == beds + 1

    class Cub(sheep.Sheep):
        pass

    sheep.Sheep.log = []  # With state on the class, the loaded run must have a copy of it.
    try:
        world = reload(Simulation(sheep.model())).world
    finally:
        del sheep.Sheep.log
    with pytest.raises(ModelError, match="cannot use Cub"):
        world.spawn(Cub)


def test_what_python_holds_is_saved_with_the_rows(eager_collector, reload):
    class Owner(A):
        friend: A | None = None
        notes: list = []
        word: str = "none"
        rank = 1

    held = {}

    def setup(world):
        first, gone, last = (world.spawn(Owner, n=n) for n in range(3))
        first.friend, gone.friend, gone.word, gone.rank, last.extra = gone, first, "bye", 7, {first}
        first.notes.append(last)
        held.update(cells=world.tile(B), kind=type(first), look=world.agents)
        world.remove(gone), world.remove(last)
        world.at(3, lambda world, agent: agent.notes.append(world.now), last)

    def story(world):
        (first,) = held["look"](Owner)
        gone, (last,) = first.friend, first.notes
        told = [gone.alive, gone.friend is first, gone.word, gone.rank, first.rank, [*last.notes]]
        return [*told, last.extra == {first}, held["cells"][1].x, held["kind"] in [Owner]]

    simulation = simulate([], setup, space=Box(2, 1), measures={"story": story}, compiled=True)
    for time, compiled in enumerate([True, False, True, True]):
        simulation.run(time)
        simulation = reload(simulation, compiled)
    expected = [False, True, "bye", 7, 1, [3], True, 1.5, True]
    assert simulation.run(4).series["story"][-1] == expected


def test_a_warning_is_not_repeated(reload, recwarn):
    simulation = simulate([Row(A, act("Use", 100), B, when_busy=SKIP)], A, A, B)
    simulation.run(90)
    assert reload(reload(simulation)).run(95).warnings and len(recwarn) == 1


class Tank(Agent):
    fuel = Linear(1.0, -1.0)


@pytest.mark.parametrize(
    ("matrix", "start", "message"),
    [
        ([Row(A, act("Go"), B, within=lambda s, w: [], when_busy=SKIP)], A, "a perception"),
        ([], Tank, "Tank.fuel, which is a Linear"),
        ([], lambda w: w.add_row(Row(A, act("Go")), w.spawn(A)), "a row for one agent, A 0"),
        (
            [Row(A, act("Go"), B, when_busy=SKIP)],
            lambda w: w.remove_row("Go", w.spawn(B)),
            "which targets can",
        ),
        ([], lambda w: w.spawn(A, idle=1, heading="north"), "A.heading is declared as float"),
    ],
)
def test_what_cannot_compile_is_refused_by_name(reload, matrix, start, message):
    with pytest.raises(ModelError, match=message):
        reload(simulate(matrix, start))


def test_a_trace_on_disk_is_saved_and_loaded(reload, monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.answers.TRACE_IN_MEMORY", 2000)
    for name in ("ledger.PAGE_OUT_AFTER", "ledger._BATCH", "restoring._BATCH"):
        monkeypatch.setattr(f"evsim.compiled.host.{name}", 16)
    build, _ = random_run(8)
    (saved := build(True)).run(20)
    resumed = reload(saved)
    assert resumed._evsim.kernel.runtime.memory._files and ending(resumed) == ending(build(False))


SCENARIO = """
from __future__ import annotations
from enum import Enum
from typing import Optional
from evsim import *
WORLDS = []
class Tide(Enum):
    LOW, HIGH = 0, 1
class Rock(Agent):
    visits: int = 0
class Crab(Agent):
    home: Rock
    tide: Optional[Tide] = None
class Visit(Interaction):
    def effect(self, source, target, world):
        source.home.visits += world.random.integers(1, 9)
        source.tide = Tide.HIGH
def model(pace: float = 1.5):
    def setup(world):
        WORLDS.append(world), world.spawn(Crab, home=world.spawn(Rock))
    measures = {"visits": lambda world: WORLDS[0].agents(Rock)[0].visits}
    return Model([Row(Crab, Visit(duration=pace))], setup, measures=measures)
"""


@pytest.mark.slow
def test_the_commands_in_new_processes_without_the_scenario(tmp_path, private_cache):
    def evsim(words):
        command = [sys.executable, "-m", "evsim", *words.split(), "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))["series"]

    (source := tmp_path / "shore.py").write_text(SCENARIO)
    whole = evsim("run shore.py --until 20")
    evsim("run shore.py --until 7 --compiled --checkpoint c --checkpoint-every 2")
    source.unlink()
    cached = {*private_cache.iterdir()}
    assert evsim("resume c --until 20 --compiled") == whole
    fork = "resume c --until 20 --seed 3 --set pace=0.5"
    assert evsim(f"{fork} --compiled") == evsim(fork) != whole
    assert {*private_cache.iterdir()} == cached
