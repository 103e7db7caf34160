"""`pickle` and `copy` of a simulation are checkpoints in memory."""

import copy
import pickle
import random

import numpy as np
import pytest

from evsim import SKIP, ModelError, Row, Simulation, Torus
from tests.oracles.chaos import random_model
from tests.tiny import A, B, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

WAYS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("clone", WAYS)
@pytest.mark.parametrize("seed", range(3))
def test_a_copy_goes_on_as_the_original_and_leaves_it_alone(clone, seed):
    model = random_model(seed, grain=0.0, process=False)
    (original := Simulation(model, seed=seed, trace=True)).run(5)
    whole = Simulation(model, seed=seed, trace=True).run(20)
    assert clone(original).run(20) == whole == original.run(20)


def test_a_copy_with_a_reach_acts_on_its_own_agents():
    def visit(source, target, world):
        target.n += 1

    original = simulate(
        [Row(A, act("Visit", effect=visit), B, within=2, when_busy=SKIP)], A, B, space=Torus(9, 9)
    )
    original.run(5)
    (twin := copy.deepcopy(original)).run(20)
    assert [each.world.agents(B)[0].n for each in (original, twin)] == [5, 20]


def test_a_copy_keeps_its_class():
    class Study(Simulation):
        pass

    assert type(copy.deepcopy(Study(random_model(0, grain=0.0, process=False)))) is Study


@pytest.mark.parametrize("clone", WAYS[1:])
def test_a_part_of_a_simulation_is_not_copied_alone(clone):
    world = simulate([], A).world
    for part in (world, world.agents(A)):
        with pytest.raises(ModelError, match="Copy the Simulation"):
            clone(part)


def test_a_loaded_run_has_its_own_place_in_the_shared_generators(reload):
    def draw(source, target, world):
        source.n += random.random() + np.random.rand()

    def start():
        random.seed(1), np.random.seed(1)
        measures = {"n": lambda world: world.agents(A)[0].n}
        return simulate([Row(A, act("Draw", effect=draw))], A, measures=measures)

    whole = start().run(9).series
    (original := start()).run(3)
    twin, forks = copy.deepcopy(original), [reload(original, seed=seed) for seed in (1, 1, 2)]
    twin.run(6)
    ends = [fork.run(9).series["n"][-1] for fork in forks]
    assert original.run(9).series == reload(twin).run(9).series == whole
    assert ends[0] == ends[1] != ends[2] and whole["n"][-1] not in ends
