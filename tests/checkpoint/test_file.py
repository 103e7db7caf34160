import random
import re
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress

import pytest
import simpy

from evsim import (
    SKIP,
    WAIT,
    Agent,
    EvsimError,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.history import spool
from evsim.loading.scenario import bundled, load_scenario
from evsim.scenarios import epidemic, hospital
from tests.oracles import ioda_chaos
from tests.oracles.chaos import Thing, random_model
from tests.tiny import ENGINES, A, B, act, simulate, small

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize("seed", range(60))
def test_a_run_that_is_saved_and_resumed_equals_one_run(seed, reload, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 50)
    rng = random.Random(seed)
    model = (ioda_chaos.random_model if seed % 2 else random_model)(
        seed, grain=rng.choice([0.0, 0.5]), process=False
    )
    options = {"engine": rng.choice(["event", *ENGINES]), "effects": rng.choice(["start", "end"])}
    options |= {"seed": seed, "step": 0.5, "every": 2, "trace": True}
    whole = Simulation(model, **options)
    pieces = Simulation(model, **options)
    for cut in sorted(rng.choice([rng.uniform(0, 28), rng.randint(0, 28)]) for _ in range(3)):
        before = pieces.run(cut)
        pieces = reload(pieces)
        assert pieces.result() == before
    assert pieces.run(30) == whole.run(30)
    past = [s.world.ledger.utilisation(Thing, 3, 20) for s in (pieces, whole)]
    assert past[0] == past[1]


@pytest.mark.parametrize("name", bundled())
def test_bundled_scenarios_resume_and_saving_disturbs_nothing(name, reload):
    model = small(load_scenario(name).module)
    saved = Simulation(model, trace=True)
    saved.run(3.3)
    assert reload(saved).run(8) == saved.run(8) == Simulation(model, trace=True).run(8)


def test_a_run_that_was_stopped_within_an_instant_resumes(reload):
    def effect(source, target, world):
        if world.now == 3 and source.id == 1:
            raise KeyboardInterrupt

    simulation = simulate([Row(A, act("Go", effect=effect))], A, A, A)
    with pytest.raises(KeyboardInterrupt):
        simulation.run(6)
    resumed = reload(simulation)
    assert resumed.result().partial and resumed.run(6) == simulation.run(6)


def test_state_in_closures_and_nested_classes_is_saved_and_not_shared(reload):
    log = []

    class Counter(Agent):
        next: Agent | None = None

        def note(self):
            log.append(self.id)

    def setup(world):
        last = None
        for _ in range(3000):  # A chain that is deeper than Python's recursion limit.
            last = world.spawn(Counter, next=last)
        world.every(1, lambda w: last.note())

    original = simulate([], setup, measures={"notes": lambda w: len(log)})
    original.run(3)
    copy = reload(original)
    assert copy.run(10).series["notes"][-1] == 10 and len(log) == 3
    assert original.run(5).series["notes"][-1] == 5 and len(log) == 5
    assert copy.world.agents(Counter)[-1].next.next.id == 2997


def test_a_fork_is_changed_through_the_callers_own_classes(reload):
    simulation = Simulation(hospital.model(beds=5))
    simulation.run(100)
    fork = reload(simulation)
    for _ in range(30):
        fork.world.spawn(hospital.Bed)
    assert fork.world.count(hospital.Bed) == 35 and simulation.world.count(hospital.Bed) == 5
    assert fork.world.ledger.waits(hospital.Admit) == simulation.world.ledger.waits(hospital.Admit)
    assert (
        fork.run(200).series["inpatients"][-1] > 5 >= simulation.run(200).series["inpatients"][-1]
    )

    people = reload(Simulation(epidemic.model())).world.agents(epidemic.Person)
    assert sum(person.health == epidemic.Health.INFECTED for person in people) == 5


def test_a_warning_is_not_repeated_after_a_resume(reload, recwarn):
    simulation = simulate([Row(A, act("Use", 100), B, when_busy=SKIP)], A, A, B)
    simulation.run(90)
    assert len(recwarn) == 1
    assert reload(simulation).run(95).warnings and len(recwarn) == 1


def test_a_live_generator_is_named_and_the_old_file_is_kept(file, reload):
    def shifts(world):
        yield world.env.timeout(5)

    simulation = simulate([], lambda w: w.spawn(A, n=w.env.process(shifts(w))))
    save_checkpoint(simulate([], B), file)
    before = file.read_bytes()
    simulation.run(2)
    with pytest.raises(EvsimError, match=r"generator shifts \(.*test_file.py.*world.after"):
        save_checkpoint(simulation, file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]
    simulation.run(6)
    assert not reload(simulation).world.agents(A)[0].n.is_alive


def test_other_things_that_cannot_be_saved_are_named(file):
    with pytest.raises(EvsimError, match="field n of A 0"):
        save_checkpoint(simulate([], lambda w: w.spawn(A, n=threading.Lock())), file)
    inside = simulate([], lambda w: w.at(1, lambda w: save_checkpoint(inside, file)))
    with pytest.raises(ModelError, match="middle of an event"):
        inside.run(2)
    file.write_text("my thesis")
    with pytest.raises(EvsimError, match="not a checkpoint"):
        save_checkpoint(simulate([], A), file)
    assert file.read_text() == "my thesis"


def test_damage_anywhere_is_reported(file):
    simulation = simulate([Row(A, act("Use", 1.5), B, when_busy=WAIT)], A, A, B)
    simulation.run(4)
    save_checkpoint(simulation, file)
    whole, expected = file.read_bytes(), simulation.run(9)
    for at in range(0, len(whole), 23):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            with pytest.raises(EvsimError, match="is damaged"):
                load_checkpoint(file)
            with suppress(EvsimError):  # Some bytes, such as a date's, mean nothing.
                assert load_checkpoint(file, trust=True).run(9) == expected


def rewrite(file, member, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member].decode())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("checkpoint.json", lambda text: re.sub(r"\d+", "99", text, count=1), "format 99.*upgrade"),
        ("checkpoint.json", lambda text: "[" * 50_000, "damaged"),
        ("checkpoint.json", lambda text: text + " " * 10**7, "damaged"),
        ("checkpoint.json", lambda text: text.replace("seed", "sown"), "damaged"),
        ("code.json", lambda text: text.replace("null", '"cpython 2.7"', 1), "with cpython 2.7"),
    ],
)
def test_a_file_from_elsewhere_is_refused(file, member, change, message):
    save_checkpoint(simulate([], A), file)
    rewrite(file, member, change)
    with pytest.raises(EvsimError, match=message):
        load_checkpoint(file, trust=True)


def test_a_longer_run_is_kept_when_a_script_saves_over_it(file):
    (long := simulate([], A)).run(200)
    save_checkpoint(long, file)
    file.chmod(0o600)
    with pytest.warns(UserWarning, match="longer run.*saved-at-200.ckpt"):
        save_checkpoint(simulate([], B), file)
    kept = file.with_name("saved-at-200.ckpt")
    assert [load_checkpoint(each).world.now for each in (file, kept)] == [0, 200]
    assert kept.stat().st_mode == file.stat().st_mode
    save_checkpoint(long, file)
    assert len([*file.parent.iterdir()]) == 2


def test_what_is_kept_on_the_world_and_its_parts_is_saved(reload):
    def setup(world):
        world.sales, world.count_of, world._tally = 0, {world.spawn(A): 1}, [world]
        world.env.till = simpy.Container(world.env, init=1)

    def sell(source, target, world):
        world.sales += world.count_of[source]
        world.env.till.put(2)

    measures = {"sales": lambda w: w.sales, "till": lambda w: w.env.till.level}
    simulation = simulate([Row(A, act("Sell", effect=sell))], setup, measures=measures)
    simulation.label = "base"
    simulation.run(3)
    resumed = reload(reload(simulation))
    assert resumed.label == "base" and resumed.world._tally == [resumed.world]
    assert resumed.run(6).series == {
        "time": [*range(7)],
        "sales": [*range(7)],
        "till": [*range(1, 14, 2)],
    }


def test_a_scripts_checkpoint_resumes_in_another_process_without_the_script(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from evsim import *\n"
        "total = 0\n"
        "class Cell(Agent): pass\n"
        "class Grow(Interaction):\n"
        "    duration = 1\n"
        "    def effect(self, source, target, world):\n"
        "        global total\n"
        "        total += 1\n"
        "measures = {'n': lambda w: total}\n"
        "model = Model([Row(Cell, Grow())], lambda w: w.spawn(Cell), None, measures)\n"
        "(simulation := Simulation(model)).run(2.5)\n"
        "save_checkpoint(simulation, 'saved')\n"
    )
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    script.unlink()
    assert load_checkpoint(tmp_path / "saved").run(5).series["n"] == [0, 1, 2, 3, 4, 5]
