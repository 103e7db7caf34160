import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from benchmarks.randomness import SEQUENCES, simulated, uniforms
from evsim import ModelError
from evsim.engine.randomness.keys import label_of, word
from evsim.engine.randomness.stream import Random
from evsim.engine.randomness.streams import Stream, Streams


def seeded(seed):
    return Random(Streams(seed).draw)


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
    draw = getattr(seeded(1), name)
    assert stats.kstest([draw(*args) for _ in range(10_000)], truth.cdf).pvalue > 0.001


def test_discrete_draws_are_uniform():
    random = seeded(1)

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


def test_the_generator_is_splitmix64():
    """The published algorithm's first outputs for the seed 1234567."""
    truth = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert [word(1234567, n) % 2**64 for n in range(1, 5)] == truth
    streams = Streams(0)
    streams.running = Stream(1234567)
    assert [streams.draw() for _ in truth] == [(each >> 11) / 2**53 for each in truth]


def test_labels_never_change():
    """A checkpoint holds counts by them."""
    assert label_of("call", "Eat", "effect") == 1709655466304176076
    assert label_of("seed", 1) != label_of("seed", "1")


@pytest.mark.parametrize("name", SEQUENCES)
def test_draws_are_uniform_and_independent_within_a_key_and_across_keys(name):
    draws = uniforms(name, 3 * 2**16)
    assert draws[:200].tolist() == simulated(name, 200)
    high, low = (draws * 8).astype(int), (draws * 2**53).astype(int) % 8
    for digits in high, low:
        triples = np.bincount(digits.reshape(-1, 3) @ [64, 8, 1], minlength=512)
        assert 1e-4 < stats.chisquare(triples).pvalue < 1 - 1e-4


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
        getattr(seeded(0), name)(*args)
