"""What several of the compiled kernel's tests share."""

import pytest

from evsim import EXCLUSIVE, SKIP, Best, Model, Row
from tests.oracles import ioda_chaos
from tests.oracles.chaos import Act, Actor, Elder, Thing, Tool


def slow_except(values, *quick):
    """Parameters, all marked as slow but the `quick` ones."""
    return [pytest.param(v, marks=() if v in quick else pytest.mark.slow) for v in values]


def random_model(seed, **options):
    """With rows that never fire, so that every seed has the same methods and compiles once."""
    features = ("many", "changes", "ranks")
    model = ioda_chaos.random_model(seed, 0.5 * (seed % 3 == 0), features, **options)
    never = Act(name="Never", occupancy=EXCLUSIVE, eager=0.0)
    pairs = [(Actor, Tool), (Actor, Actor), (Actor, Thing), (Elder, Thing)]
    rows = [
        Row(source, never, target, -1, choose=Best(ioda_chaos.level), when_busy=SKIP)
        for source, target in pairs
    ]
    return Model(
        [*rows, *model.matrix], model.setup, model.space, model.measures, updates=model.updates
    )
