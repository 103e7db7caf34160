from math import exp

import pytest

from evsim import Model, ModelError, Row, compare
from evsim.scenarios import atm
from evsim.study.compare.convergence import convergence
from tests.tiny import A, act


def working(duration, agents=1):
    """Agents that count the jobs they finish."""

    def finish(source, target, world):
        source.n += 1

    return Model(
        [Row(A, act("Work", duration, effect=finish))],
        lambda world: [world.spawn(A) for _ in range(agents)],
        measures={"jobs": lambda world: sum(a.n for a in world.agents(A)), "no": lambda w: None},
    )


def exponential(source, target, world):
    return world.random.exponential(1.0)


@pytest.mark.slow
def test_the_largest_equivalent_step_agrees_with_theory():
    model = working(exponential, agents=10)
    result = convergence(model, 60, [0.02, 1, 0.1, 0.5], warmup=60, every=60, margin="10%")
    assert (result.verdict, result.largest_step) == ("converges", 0.1)
    assert [s.verdict for s in result.steps] == ["differs"] * 2 + ["equivalent"] * 2
    for step in result.steps:  # A job lasts a geometric number of steps.
        assert step.interactions == pytest.approx((1 - exp(-step.step)) / step.step, rel=0.04)
        assert step.cpu > 0
    assert {(row.effects, row.baseline) for row in result.rows[1:5]} == {("end", "event(end)")}


def test_steps_that_are_all_too_coarse_do_not_converge():
    result = convergence(working(0.1), 20, [1, 0.5])
    assert (result.verdict, result.largest_step) == ("does not converge", None)
    assert "'jobs'" in result.headline and "try smaller" in result.findings[0]


def test_a_smaller_step_can_contradict_a_larger_one():
    result = convergence(working(1), 20, [1, 0.75])
    assert [step.verdict for step in result.steps] == ["equivalent", "differs"]
    assert result.verdict == "does not converge"
    assert convergence(working(1), 20, [1, 0.75, 0.5]).largest_step == 0.5


def test_noise_is_not_taken_for_an_answer():
    result = convergence(working(exponential), 10, [0.3], replications=2)
    assert (result.verdict, result.largest_step) == ("too few runs", None)


def test_a_step_has_one_verdict_in_every_table():
    model = working(0.5)
    # The step loses 5, 10 or 15 in turn: clearly more than none, but about the margin.
    model.measures["jobs"] = lambda w: w.agents(A)[0].n * (1 + w._evsim.settings.seed % 3)
    result = convergence(model, 5, [1], warmup=5, margin={"jobs": 10})
    row = result.rows[1]
    assert row.difference_low < -row.margin < row.difference_high < 0
    assert row.verdict == result.steps[0].verdict == result.verdict == "too few runs"
    slight = convergence(working(0.99), 100, [1], warmup=100)
    assert slight.rows[1].difference == -1
    assert slight.rows[1].verdict == slight.steps[0].verdict == "equivalent"


@pytest.mark.parametrize("steps", [[], 0.5, "1,2", [1, 0], [float("nan")]])
def test_bad_steps(steps):
    with pytest.raises(ModelError, match="step"):
        convergence(working(1), 5, steps)


def test_a_study_that_could_never_finish_is_refused():
    with pytest.raises(ModelError, match="up to 11,111 replications, not 1,000,000,000"):
        compare(atm.model(), 1, replications=10**9)
    with pytest.raises(ModelError, match="up to 50,000 replications, not 50,001"):
        convergence(atm.model(), 1, [1], replications=50_001)
    with pytest.raises(ModelError, match="up to 1,000 step sizes"):
        convergence(atm.model(), 1, range(1, 10**12))
