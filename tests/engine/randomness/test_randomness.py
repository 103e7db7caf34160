import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from evsim import ModelError
from evsim.engine.randomness.stream import Random


@pytest.mark.parametrize(
    ("name", "args", "truth"),
    [
        ("random", (), stats.uniform()),
        ("uniform", (2, 5), stats.uniform(2, 3)),
        ("exponential", (3,), stats.expon(scale=3)),
        ("normal", (1, 2), stats.norm(1, 2)),
        ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=math.e)),
        ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
        ("triangular", (1, 1, 5), stats.triang(0, 1, 4)),
        ("weibull", (1.5, 2), stats.weibull_min(1.5, scale=2)),
        ("gamma", (4, 0.5), stats.gamma(4, scale=0.5)),
        ("gamma", (0.3, 2), stats.gamma(0.3, scale=2)),
    ],
)
def test_distributions(name, args, truth):
    draw = getattr(Random(1), name)
    assert stats.kstest([draw(*args) for _ in range(10_000)], truth.cdf).pvalue > 0.001


def test_discrete_draws_are_uniform():
    random = Random(1)

    def shuffled():
        items = [0, 1, 2]
        random.shuffle(items)
        return tuple(items)

    for draw, size in [
        (lambda: random.integers(-2, 3), 5),
        (lambda: random.choice("ab"), 2),
        (shuffled, 6),
    ]:
        counts = Counter(draw() for _ in range(3000))
        assert len(counts) == size and stats.chisquare(list(counts.values())).pvalue > 0.001
    assert {random.integers(-2, 3) for _ in range(100)} == {-2, -1, 0, 1, 2}


def test_the_stream_is_numpys_pcg64():
    random = Random(7)
    truth = np.random.Generator(np.random.PCG64(np.random.SeedSequence(7).spawn(1)[0]))
    assert [random.random() for _ in range(1000)] == truth.random(1000).tolist()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("exponential", (-1,)),
        ("exponential", (math.nan,)),
        ("normal", (0, -1)),
        ("lognormal", (0, -1)),
        ("integers", (3, 3)),
        ("integers", (0, 2.5)),
        ("choice", ([],)),
        ("triangular", (1, 9, 5)),
        ("weibull", (0, 1)),
        ("gamma", (1, 0)),
    ],
)
def test_bad_arguments(name, args):
    with pytest.raises(ModelError, match=f"world.random.{name} needs"):
        getattr(Random(0), name)(*args)


def test_the_generator_beneath_is_not_offered():
    """It is drawn ahead in blocks, so a direct draw would not be repeated after a checkpoint."""
    public = [value for name, value in vars(Random(0)).items() if not name.startswith("_")]
    assert not any(isinstance(value, np.random.Generator) for value in public)
