"""What cannot be compiled is refused in a few words, and what fails does so as in Python."""

import copy
import os
import runpy
import signal
import traceback

import pytest

from evsim import EXCLUSIVE, Agent, Interaction, ModelError, Row, Simulation
from tests.tiny import A, B, act, later, simulate

SCRIPT = """\
import math, random
import numpy as np
from evsim import *

LOG, TABLE, BIG, PAIR, MIXED = [], {{"a": 1}}, 2**62, [1, 2], [1, None]

class Cow(Agent):
    n: int = 0
    x2: float = 0.0
    past: list = []
    friend: "Cow | None" = None

class Mine(Exception):
    pass

def again(n):
    return again(n)

class Moo(Interaction):
    duration = 1
    loud: float = 1.0

    def effect(self, s, t, w):
        s.n += 1
        {line}

model = Model([Row(Cow, Moo())], lambda w: w.spawn(Cow), Torus(5, 5))
"""
LINE = 25


@pytest.fixture
def model_with(tmp_path):
    def build(line):
        path = tmp_path / "cow.py"
        path.write_text(SCRIPT.format(line=line))
        return runpy.run_path(str(path))["model"]

    return build


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("super().effect(s, t, w)", "Base.effect(self"),
        ("again(c.n for c in w.agents(Cow))", "list comprehension"),
        ("g = (n for n in PAIR); s.n = sum(g) + max(g)", "go, once, to"),
        ("g = (n for n in PAIR); s.n = sum(next(g) for _ in PAIR)", "go, once, to"),
        ("s.n = len(tuple(n for n in PAIR))", "list"),
        ("n = 0; s.n = sum((n := m) for m in PAIR)", "cannot set n"),
        ("s.friend = min(w.agents(Cow), key=lambda c: ('a', c.n))", "put str and str in order"),
        ("s.friend = sorted(w.agents(Cow))[0]", "key=lambda"),
        ("s.friend = min(w.agents(Cow), key=lambda c: c.m)", "no field 'm'"),
        ("s.friend = min(w.agents(Cow), key=lambda: 0)", "do not fit"),
        ("s.n = s.n / 2", "Cow.n is declared as int, so it cannot hold float"),
        ("s.n = None", "Annotate it as int | None"),
        ("s.x2 = random.random()", "world.random"),
        ("s.x2 = np.random.normal()", "world.random"),
        ("s.x2 = round(s.n, 2)", "give it a float"),
        ("s.x2 = np.sqrt(2.0)", "math module"),
        ("s.x2 = TABLE['a']", "A constant must be"),
        ("d = {1: 2}", "a dict"),
        ("LOG.append(1)", "agents' fields"),
        ("s.past.append(1)", "only setup, measures and timers"),
        ("self.loud = 2.0", "agents' fields"),
        ("s.x = 1.0", "world.move"),
        ("s.frend = s", "Did you mean 'friend'"),
        ("w.spawn(Cow, frend=s)", "Did you mean 'friend'"),
        ("w.froward(s, 1)", "Did you mean 'forward'"),
        ("w.remove(3)", "takes an agent"),
        ("w.ledger.holder(s)", "Set a timer"),
        ("w.after(1, again, 1).cancel()", "handle"),
        ("print(s.n)", "cannot print"),
        ("s.n = t.n", "always None"),
        ("s.n = s.friend and s.friend.n", "is not None"),
        ("counts = [0, 0]; counts[s.n] += 0.5", "such as 0.0"),
        ("s.n = len(range(s.x2))", "range(int(x))"),
        ("w.after(1, lambda w: 0)", "at module level"),
        ("LOG[0] = 1", "cannot change"),
        ("s.n = missing", "missing"),
        ("s.n = max((1, 2.0), (2.0, 1))[0]", "plain loops"),
        ("w.agents(Cow).index(s, 1)", "Search a slice"),
        ("s.n = s.n is False", "'is' cannot compare int with bool"),
        ("s.n = s.x2 is s.x", "'is' cannot compare float with float"),
        ("s.n = (s.n, 1) is (s.id, 1)", "Use =="),
        ("s.n = PAIR == (1, 2)", "Make it a tuple"),
        ("s.n = (MIXED, 1) != ((1, None), 1)", "Make it a tuple"),
        ("s.n = (1, 2) in [PAIR]", "Make it a tuple"),
        ("pair = PAIR if s.n else (3, 4); s.n = pair[0]", "sometimes a list"),
        ("counts = [s.n]; counts += [0.5]", "such as 0.0"),
        ("s.n = 1 if TABLE else 2", "own truth test"),
    ],
)
def test_a_refusal_is_short_and_gives_the_line(model_with, line, advice):
    with pytest.raises(ModelError) as caught:
        Simulation(model_with(line), compiled=True)
    first, source = str(caught.value).splitlines()
    assert f"cow.py, line {LINE}: " in first and advice in first.partition("cow.py")[2]
    assert source.strip() == line and len(first.partition("cow.py")[2]) < 330


@pytest.mark.parametrize(
    ("line", "number", "advice"),
    [
        ("again(1)", 17, "calls itself"),
        ("def each():\n            yield 1", LINE, "Return a list"),
        ("if s.n > 3: c = s\n        c.n = 0", LINE + 1, "c may be used before it is set"),
    ],
)
def test_a_refusal_points_at_the_innermost_line(model_with, line, number, advice):
    with pytest.raises(ModelError, match=f"line {number}: .*{advice}"):
        Simulation(model_with(line), compiled=True)


@pytest.mark.parametrize(
    "line",
    [
        "s.x2 = math.sqrt(-3 * s.n)",
        "s.x2 = math.log(1 - s.n)",
        "s.x2 = math.exp(1000 * s.n)",
        "s.x2 = 1 / (1 - s.n)",
        "s.n = int(math.inf * s.n - math.inf)",
        "s.friend.n = 1",
        "s.n = max([c.n for c in w.near(s, Cow, 1)])",
        "s.n = w.agents(Cow)[s.n].n",
        "assert s.n > 5, 'too few'",
        "if s.n: raise Mine('no', 3)",
        "w.after(-s.n, again, s)",
        "w.move(s, math.nan, 0)",
        "w.near(s, Cow, -1.5)",
        "w.random.exponential(-2.0)",
        "w.random.choice(w.near(s, Cow, 1))",
    ],
)
def test_a_failure_is_pythons_own(model_with, line):
    model, errors = model_with(line), []
    for compiled in (False, True):
        simulation = Simulation(model, compiled=compiled)
        with pytest.raises(Exception) as caught:
            simulation.run(5)
        text = "".join(traceback.format_exception(caught.value))
        assert f'cow.py", line {LINE}, in effect' in text and line in text
        assert "in Moo by Cow 0 at time 1" in text
        errors.append((caught.type, simulation.result()))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    "line",
    [
        "s.n = BIG * 2 * s.n",
        "s.n = (s.n + 9) ** 19",
        "s.n <<= 63",
        "s.n = -s.n << 64",
        "s.n = -BIG * 2 // -s.n",
        "s.n = divmod(-BIG * 2, -s.n)[0]",
    ],
)
def test_integers_do_not_wrap(model_with, line):
    with pytest.raises(OverflowError, match="64 bits"):
        Simulation(model_with(line), compiled=True).run(5)


@pytest.mark.parametrize(
    "line",
    [
        "s.x2 = BIG + s.n",
        "s.x2 = (BIG + s.n) / 3",
        "s.n = BIG + s.n > float(BIG)",
        "s.n = BIG + s.n == float(BIG)",
        "s.n = int(max(BIG + s.n, 0.5))",
        "s.n = int(BIG + s.n if s.n else 0.5)",
        "s.n = int([BIG + s.n, 0.5][0])",
        "both = [0.5]; both.append(BIG + s.n)",
        "s.n = (BIG + s.n, 1) == (float(BIG), 1)",
        "both = [0.5]; both[0] = BIG + s.n",
    ],
)
def test_an_integer_is_not_rounded_where_python_keeps_it_whole(model_with, line):
    with pytest.raises(OverflowError, match="no equal float"):
        Simulation(model_with(line), compiled=True).run(5)


def test_nan_is_not_sorted(model_with):
    with pytest.raises(ValueError, match="NaN has no place"):
        Simulation(model_with("s.x2 = sorted([1.0, math.nan])[0]"), compiled=True).run(5)


def test_an_error_in_abandon_ends_the_method_that_set_it_off():
    def strike(source, target, world):
        source.n = 1
        world.interrupt(target)
        source.n = 2

    def complain(source, target, world, progress):
        raise ValueError("cut short")

    rows = [
        Row(A, act("Strike", occupancy="parallel", effect=strike), B),
        Row(B, act("Sleep", 9, abandon=complain)),
    ]
    outcomes = []
    for compiled in (False, True):
        simulation = simulate(rows, A, B, compiled=compiled)
        with pytest.raises(ValueError, match="cut short") as caught:
            simulation.run(5)
        assert simulation.world.agents(A)[0].n == 1
        outcomes.append((caught.value.__notes__, simulation.result()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("bad", [-1.0, float("nan"), 4e9])
def test_bad_lengths_of_time_give_pythons_message(bad):
    class Odd(Agent):
        length: float = bad

    rows = [
        Row(Odd, act("Nap", lambda s, t, w: s.length)),
        Row(Odd, act("Nap"), B, when_busy="wait", patience=lambda s, t, w: s.length),
        Row(Odd, act("Nap", trigger=lambda s, t, w: False)),
    ]
    for row in rows:
        messages = []
        for compiled in (False, True):
            with pytest.raises(ModelError) as caught:
                simulate([row], Odd, lambda w: w.spawn(Odd, idle=bad), B, compiled=compiled).run(1)
            messages.append(str(caught.value))
        assert messages[0] == messages[1]


def test_a_condition_cannot_change_the_world():
    with pytest.raises(ModelError, match="trigger.*cannot change the world"):
        simulate([Row(A, act("X", trigger=lambda s, t, w: w.remove(s)))], A, compiled=True).run(1)


def test_a_loop_that_stops_time_is_named(monkeypatch):
    monkeypatch.setattr("evsim.engine.time.clock.MOST_DEEP_EVENTS", 2000)
    with pytest.raises(ModelError, match="does not advance past 0.*Spin by A"):
        simulate([Row(A, act("Spin", 0))], A, compiled=True).run(1)


def test_python_cannot_store_what_a_field_cannot_hold():
    world = simulate([], compiled=True).world
    with pytest.raises(ModelError, match="A.n is declared as int.*2.5"):
        world.spawn(A, n=2.5)
    agent = world.spawn(A)
    with pytest.raises(ModelError, match="cannot hold"):
        agent.n = 2**63
    with pytest.raises(ModelError, match="cannot be copied"):
        copy.deepcopy(agent)
    assert (agent.id, agent.n) == (0, 0)


def test_a_constant_that_changes_is_caught():
    rate = 1

    def effect(source, target, world):
        source.n += rate

    def change(world):
        nonlocal rate
        rate = 2

    with pytest.raises(ModelError, match="rate changed from 1 to 2"):
        simulate([Row(A, act("X", effect=effect))], A, later(3, change), compiled=True).run(5)


def test_a_class_attribute_that_changes_or_is_overridden_is_caught():
    class Cow(Agent):
        n: float = 0.0
        rate = 1.0
        home = (0.0, 0.0)

    matrix = [Row(Cow, act("X", effect=grow))]
    with pytest.raises(ModelError, match="Cow 0 cannot have a home of its own"):
        simulate(matrix, lambda w: setattr(w.spawn(Cow), "home", (3.0, 4.0)), compiled=True)
    with pytest.raises(ModelError, match="rate changed from 1.0 to 5.0"):
        simulate(matrix, lambda w: setattr(Cow, "rate", 5.0), Cow, compiled=True)


def grow(source, target, world):
    source.n += source.rate + source.home[0]


@pytest.fixture
def ctrl_c_soon():
    if os.name == "nt":
        pytest.skip("needs POSIX timers")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    alarm = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    yield lambda repeat: signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1 * repeat)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, alarm)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_pauses_a_run_with_no_samples_and_it_goes_on(ctrl_c_soon):
    simulation = simulate([Row(A, act("X"))], A, A, A, every=3e9, trace=False, compiled=True)
    ctrl_c_soon(repeat=False)
    with pytest.raises(KeyboardInterrupt):
        simulation.run(3e9)
    until = simulation.world.now + 10
    assert simulation.result().partial and simulation.run(until).interactions == 3 * until


def test_a_second_ctrl_c_ends_an_endless_loop(ctrl_c_soon):
    def spin(source, target, world):
        while source.n == 0:
            pass

    simulation = simulate([Row(A, act("X", effect=spin))], A, compiled=True)
    ctrl_c_soon(repeat=True)
    with pytest.raises(KeyboardInterrupt) as caught:
        simulation.run(5)
    assert caught.value.__notes__ == ["Raised in X by A 0 at time 1."]


class Gamble(Interaction):
    occupancy = EXCLUSIVE
    duration = 1

    def prerequisite(self, source, target, world):
        return world.random.random() < 0.9


@pytest.mark.parametrize(("count", "effects"), [(1, "end"), ((1, 2), "end"), (1, "start")])
def test_a_second_draw_is_refused_alike_and_the_runs_go_on_alike(count, effects):
    def attempts(compiled):
        row = Row(A, Gamble(), B, when_busy="wait", count=count)
        simulation = simulate([row], A, A, B, effects=effects, compiled=compiled)
        for _ in range(3):
            with pytest.raises(ModelError, match="in the trigger") as raised:
                simulation.run(50)
            yield str(raised.value), simulation.result()

    assert [*attempts(True)] == [*attempts(False)]
