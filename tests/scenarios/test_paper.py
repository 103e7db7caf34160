from collections import Counter
from math import sqrt
from statistics import fmean

import pytest

from evsim import Model, ModelWarning, Simulation
from evsim.engine.randomness.keys import CALL, CHOICE, bits, label_of, tie_order, uniform, word
from evsim.engine.time.ticks import TICKS
from evsim.scenarios import sheep, wolf
from tests.oracles import paper

starves = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


class Chance:
    """The keyed numbers, with counts of its own."""

    def __init__(self, seed):
        self.key, self.keys, self.counts = label_of("seed", seed), {}, Counter()

    def next(self, *what):
        self.counts[what] += 1
        return self.counts[what]

    def draw(self):
        return uniform(self.key, self.next(self.key))

    def born(self, id, family):
        self.keys[id] = word(
            bits(self.key + label_of("family", family)), self.next(self.key, family)
        )

    def begin(self, id, name):
        label = CHOICE if name == "decision" else label_of("call", name, "effect")
        self.key = bits(self.keys[id] + label + self.next(id, name) * CALL)

    def order(self, step, id):
        return tie_order(self.keys[id], step * TICKS)


@starves
@pytest.mark.parametrize("scenario", [sheep, wolf])
@pytest.mark.parametrize("engine", ["naive", "single", "parallel"])
def test_stepped_engines_equal_the_transcribed_algorithms_sheep_for_sheep(scenario, engine):
    steps = 50
    expected = paper.run(engine, scenario is wolf, steps, Chance(3))
    model = scenario.model()
    flock = {"flock": lambda w: [(s.id, s.x, s.y, s.energy) for s in w.agents(sheep.Sheep)]}
    simulation = Simulation(Model(model.matrix, model.setup, model.space, flock), engine, seed=3)
    assert simulation.run(steps - 1).series["flock"] == expected
    assert len(expected[-1]) > 80


@starves
@pytest.mark.parametrize(
    ("scenario", "engine", "population", "sd", "halo"),
    [
        (sheep, "naive", 203.6, 2.5, None),
        (sheep, "single", 280.4, 2.0, None),
        (wolf, "single", 281.1, 2.0, 0.90),
        (wolf, "parallel", 177.2, 4.7, 0.0),
    ],
)
@pytest.mark.slow
def test_reference_figures(scenario, engine, population, sd, halo):
    """Means over times 200 to 600 and 8 seeds of an independent transcription; sd across seeds."""
    series = Simulation(scenario.model(), engine, seed=1).run(600).series
    assert fmean(series["sheep"][200:]) == pytest.approx(population, abs=3 * sd * sqrt(1 + 1 / 8))
    if halo is not None:
        assert fmean(series["halo"][200:]) == pytest.approx(halo, abs=0.15 if halo else 0.005)


def test_jitter_starves_breeding_unless_sheep_wait_or_interrupt():
    def births(when_busy):
        result = Simulation(sheep.model(jitter=0.1, when_busy=when_busy)).run(80)
        return result.outcomes["Reproduce"]["done"]

    with pytest.warns(ModelWarning, match="Reproduce.*WAIT.*INTERRUPT"):
        assert births("skip") < 40
    assert min(births("wait"), births("interrupt")) > 1000
