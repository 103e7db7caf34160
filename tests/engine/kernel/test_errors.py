"""Errors during a run: what they say, and that the run survives them."""

import os
import signal
import statistics
import traceback

import numpy as np
import pytest

from evsim import SKIP, WAIT, EvsimError, ModelError, Row, Simulation
from evsim.scenarios import sheep
from tests.oracles.overlaps import forbidden_overlaps
from tests.tiny import A, B, act, later, on_first, once, simulate


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize(
    "method", ["trigger", "prerequisite", "duration", "begin", "effect", "abandon"]
)
def test_a_users_exception_keeps_its_type_and_gains_context(method, effects):
    raised = []

    def faulty(source, target, world, *progress):
        if world.now >= 2 and not raised:
            raised.append(world.now)
            raise KeyError("oops")
        return 1

    row = Row(A, act("Use", **{method: faulty}), B, when_busy=WAIT, patience=1.5)
    simulation = simulate([row], A, A, A, A, B, effects=effects)
    with pytest.raises(KeyError) as caught:
        simulation.run(10)
    text = "".join(traceback.format_exception(caught.value))
    assert "in faulty" in text and "in Use by A " in text and f"at time {raised[0]:g}." in text
    trace = simulation.run(20).trace
    assert not forbidden_overlaps(trace)
    assert {r.source for r in trace if r.decided > 15} == {0, 1, 2, 3}


def test_a_model_error_inside_a_method_names_the_place():
    matrix = [Row(A, act("Bear", effect=lambda s, t, w: w.spawn(sheep.Sheep, enrgy=3)))]
    with pytest.raises(ModelError, match=r"Did you mean 'energy'\? \(in Bear by A 0 at time 1\)"):
        simulate(matrix, A).run(2)
    assert issubclass(ModelError, EvsimError)


def test_an_error_in_abandon_reaches_whoever_set_it_off():
    simulation = simulate([Row(A, act("X", 5, abandon=lambda s, t, w, p: 1 / 0))], A)
    simulation.run(1)
    with pytest.raises(ZeroDivisionError):
        on_first(A, "interrupt")(simulation.world)
    assert [r.outcome for r in simulation.run(2).trace] == ["interrupted", "open"]


def test_an_error_in_a_simpy_process_is_raised():
    def process(env):
        yield env.timeout(2)
        raise KeyError("oops")

    with pytest.raises(KeyError) as caught:
        simulate([], lambda w: w.env.process(process(w.env))).run(3)
    assert caught.value.__notes__ == ["Raised in a SimPy process at time 2."]


def test_timers_take_plain_functions():
    def process(world):
        yield

    with pytest.raises(ModelError, match="takes a function"):
        simulate([]).world.after(1, None)
    with pytest.raises(ModelError, match=r"calls <lambda>\(world, \*args\)"):
        simulate([]).world.after(1, lambda: None)
    with pytest.raises(ModelError, match=r"world.env.process"):
        simulate([], later(0, process)).run(1)


@pytest.mark.parametrize(
    "meddle",
    [
        lambda w: w.random.random(),
        lambda w: w.random.gamma(2, 2),
        lambda w: w.spawn(A),
        lambda w: w.after(1, print),
        lambda w: w.env.timeout(1),
        lambda w: w.forward(w.agents(A)[0], 1),
        *(on_first(A, verb) for verb in ("remove", "wake", "interrupt", "release")),
    ],
)
def test_a_measure_cannot_change_the_run(meddle):
    with pytest.raises(ModelError, match=r"A measure cannot.*measure 'm' at time 0"):
        simulate([], A, measures={"m": meddle}).run(1)


def test_a_condition_cannot_change_the_world():
    with pytest.raises(ModelError, match=r"trigger.*cannot remove an agent.*in X by A 0"):
        simulate([Row(A, act("X", trigger=lambda s, t, w: w.remove(s)))], A).run(1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "mean",
    [
        statistics.mean,
        np.mean,
        max,
        np.max,
        lambda xs: np.percentile(xs, 9),
        lambda xs: sum(xs) / len(xs),
    ],
)
def test_a_mean_over_an_extinct_family_is_missing(mean):
    measures = {"count": lambda w: w.count(A), "mean": lambda w: mean([a.n for a in w.agents(A)])}
    matrix = [Row(A, once("Die", effect=lambda s, t, w: w.remove(s)))]
    series = simulate(matrix, A, measures=measures).run(2).series
    assert (series["count"], series["mean"]) == ([1, 0, 0], [0, None, None])


def test_any_other_error_in_a_measure_is_raised():
    with pytest.raises(ValueError, match="abc"):
        simulate([], measures={"m": lambda w: w.count(A) + int("abc")}).run(1)
    with pytest.raises(ZeroDivisionError) as caught:
        simulate([], A, measures={"m": lambda w: w.count(A) / 0}).run(1)
    assert caught.value.__notes__ == ["Raised in the measure 'm' at time 0."]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_ctrl_c_pauses_between_events_and_the_run_resumes_exactly(engine):
    def build(presses):
        def effect(source, target, world):
            if world.now > 3 and presses:
                signal.raise_signal(presses.pop())
            source.n += 1

        total = {"n": lambda w: sum(a.n for a in w.agents(A))}
        return simulate(
            [Row(A, act("X", effect=effect), A, when_busy=SKIP)],
            *[A] * 9,
            measures=total,
            engine=engine,
        )

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    simulation = build([signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        simulation.run(9)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert (simulation.result().partial, simulation.result().until) == (True, 4)
    assert simulation.run(9) == build([]).run(9)


def test_a_model_cannot_run_its_own_simulation():
    simulation = simulate([], later(1, lambda w: simulation.run(5)))
    with pytest.raises(ModelError, match="middle of an event"):
        simulation.run(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "evnt"}, "Did you mean 'event'"),
        ({"effects": "begin"}, "start, end"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ModelError, match=message):
        simulate([], **options)


def test_a_scenarios_function_is_not_a_model():
    with pytest.raises(ModelError, match="Call it first"):
        Simulation(sheep.model)
