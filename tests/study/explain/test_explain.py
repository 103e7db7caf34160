import json
import random

import pytest
from click.testing import CliRunner

from evsim import INTERRUPT, SKIP, WAIT, Box, Model, ModelError, Row, Simulation, explain
from evsim.cli import main
from evsim.engine.tracing.tracer import DecisionTracer
from tests.oracles import chaos, ioda_chaos
from tests.tiny import ENGINES, A, B, C, act, once

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 24))]
)
def test_every_decision_names_the_tuple_in_the_trace_and_disturbs_nothing(seed):
    model = (ioda_chaos if seed % 3 else chaos).random_model(seed)
    options = {"engine": ENGINES[seed % 4], "seed": seed, "step": 0.5}
    watched, told = Simulation(model, trace=True, **options), []
    DecisionTracer(watched._evsim.kernel, lambda agent: True, told.append, far=2)
    result = watched.run(30)
    assert result == Simulation(model, trace=True, **options).run(30)

    decided = [r for r in result.trace if r.occupancy != "kept"]
    acted = [t for t in told if t.action != "rest"]
    assert len(acted) == len(decided) > 0
    for t, r in zip(acted, decided, strict=True):
        assert (t.record, t.agent, t.time, t.interaction) == (
            r.id,
            r.source,
            r.decided,
            r.interaction,
        )
        chosen = {c.target for c in t.candidates if c.fate == "chosen"} - {None}
        assert set(t.targets) <= chosen
        if t.action != "wait" and r.start is not None:
            assert t.targets == r.targets
    for r in random.Random(seed).sample(decided, min(3, len(decided))):
        assert r.id in [t.record for t in explain(model, r.source, r.decided, **options)]


def crowd():
    """A 0 decides at time 1, when B 2 is held by C 1."""

    def setup(world):
        world.at(1, lambda w: w.wake(w.agents(A)[0]))
        world.spawn(A, idle=None), world.spawn(C, at=(1, 0))
        for n, x in enumerate([1, 1, 1, 1, 1, 8]):
            world.spawn(B, at=(x, 0), n=n)

    use = act(
        "Use", trigger=lambda s, t, w: w.now and t.n != 1, prerequisite=lambda s, t, w: t.n != 2
    )
    matrix = [
        Row(C, once("Hog", 5, prerequisite=lambda s, t, w: t.n == 0), B, when_busy=SKIP),
        Row(A, use, B, priority=1, within=2, when_busy=SKIP),
        Row(A, act("Doze", trigger=lambda s, t, w: w.now > 0)),
    ]
    return Model(matrix, setup, Box(10, 10))


def test_each_fate():
    (told,) = explain(crowd(), 0, 1.5)
    fates = {c.target: (c.fate, c.detail) for c in told.candidates}
    assert {fates.pop(5), fates.pop(6)} == {("chosen", "drawn from 2"), ("lost the draw", "")}
    assert fates == {
        2: ("busy", "the target of C 1's Hog until 5; the row skips it"),
        3: ("trigger false", ""),
        4: ("prerequisite false", ""),
        7: ("out of reach", "8 away, beyond 2"),
        None: ("lower priority", ""),
    }
    assert told.summary == f"At time 1, A 0 starts Use on B {told.targets[0]}."
    assert explain(crowd(), 0, 0.9)[0].summary == "At time 0, A 0 finds nothing to do."


@pytest.mark.parametrize(("when_busy", "action"), [(WAIT, "wait"), (INTERRUPT, "interrupt")])
def test_waiting_and_interrupting(when_busy, action):
    def setup(world):
        world.spawn(B), world.spawn(A), world.at(1, lambda w: w.spawn(A))

    model = Model([Row(A, act("Use", 3, interruptible=True), B, when_busy=when_busy)], setup)
    (told,) = explain(model, 2, 1)
    assert told.action == action and "A 1's Use until 3" in told.candidates[0].detail


@pytest.mark.parametrize(
    ("agent", "message"), [(99, "ids run from 0 to 7"), (2, "source of no row"), (-1, "an id")]
)
def test_agents_with_nothing_to_explain(agent, message):
    with pytest.raises(ModelError, match=message):
        explain(crowd(), agent, 3)


def test_the_command_takes_a_time_as_it_was_printed():
    def run(*words):
        return CliRunner().invoke(main, ["explain", "atm", "--agent", "4", *words]).stdout

    # The true time is 0.2150351531746…, and a decision just after the time asked counts.
    assert "At time 0.215035153175, Client 4 starts Read" in run("--at", "0.215035153174")
    (told,) = json.loads(run("--at", "0.5", "--json"))["decisions"]
    assert told["targets"] == [1] and told["candidates"][1]["fate"] == "lower priority"
