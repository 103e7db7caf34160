"""How often `compare`, with its default settings, is wrong."""

from dataclasses import replace
from functools import cache

import pytest

from evsim import Agent, Model
from evsim.study.compare import experiment
from evsim.study.compare.comparison import compare
from evsim.study.compare.ladder import LADDER

TRIALS = 200
ENGINES = "naive,single,parallel,event"  # Named, as the model has no row for them to differ on.


class Die(Agent):
    normal: float = 0.0
    skewed: float = 0.0
    face: int = 0


@cache
def dice(bias):
    """Three measures of different shapes. The first has a standard deviation of 1."""

    def setup(world):
        random = world.random
        values = random.normal(1000 + bias, 1), random.exponential(1), random.integers(1, 7)
        world.spawn(Die, **dict(zip(("normal", "skewed", "face"), values, strict=True)))

    def read(name):
        return lambda world: getattr(world.agents(Die)[0], name)

    return Model([], setup, measures={name: read(name) for name in ("normal", "skewed", "face")})


@pytest.fixture(scope="module")
def trials():
    """Each rung is really the event engine on seeds of its own. The last may have a bias."""
    run = cache(experiment.replicate)  # The two tests have most of their runs in common.

    def of(bias):
        class OneEngine(experiment.Workers):
            def map(self, function, tasks):
                design = function.args[0]
                for index, (rung, seed) in enumerate(tasks):
                    own = replace(design, model=dice(bias if rung == LADDER[-1] else 0))
                    yield index, run(own, (LADDER[-1], seed * len(LADDER) + LADDER.index(rung)))

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(experiment, "Workers", OneEngine)
            return [compare(dice(0), 0, engines=ENGINES, seed=100 * n) for n in range(TRIALS)]

    return of


@pytest.mark.slow
def test_an_engine_seldom_differs_from_itself(trials, record_property):
    results = trials(bias=0)
    assert all(row.difference for row in results[0].rows[1:5])  # The rungs are not the same runs.
    alarms = sum(any(row.verdict == "differs" for row in result.rows) for result in results)
    record_property("alarms", alarms)
    # A true rate of 5% gives 10, with a standard deviation of 3; no correction would give over 70.
    assert alarms <= 15


@pytest.mark.slow
def test_a_bias_of_two_standard_deviations_is_found_on_its_rung(trials, record_property):
    results = trials(bias=2)
    rows = [result.rows[4] for result in results]
    assert {(row.measure, row.rung) for row in rows} == {("normal", "event(end)")}
    found = sum(row.verdict == "differs" and row.difference > 0 for row in rows)
    record_property("found", found)
    assert found >= 0.9 * TRIALS
    assert sum(row.difference for row in rows) / TRIALS == pytest.approx(2, abs=0.1)
