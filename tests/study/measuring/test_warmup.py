import numpy as np
import pytest
from scipy.signal import lfilter

from evsim import ModelError
from evsim.study.measuring.means import of_samples
from evsim.study.measuring.warmup import choose_warmup, mser5

TIMES = np.arange(200.0)


def noisy(level, seed=0, runs=5):
    return level + np.random.default_rng(seed).normal(0, 1, (runs, len(TIMES)))


def group(**levels):
    return [
        of_samples({"time": TIMES, **{name: [*rows[run]] for name, rows in levels.items()}}, 0)
        for run in range(5)
    ]


def test_the_cut_has_the_least_standard_error():
    runs = noisy(20 * np.exp(-TIMES / 12))
    batches = runs.mean(axis=0).reshape(-1, 5).mean(axis=1)
    errors = [sum((batches[d:] - batches[d:].mean()) ** 2) / (40 - d) ** 2 for d in range(21)]
    assert mser5(runs) == 5 * errors.index(min(errors))
    assert 35 <= mser5(runs) <= 90


def test_exact_series():
    assert mser5([[9] * 15 + [0.1] * 85]) == 15
    assert mser5([[0.1] * 100]) == 0
    assert mser5([[np.nan] * 10 + [9] * 10 + [1] * 80]) == 20


def test_a_run_that_is_too_short_has_no_cut():
    assert mser5(noisy(TIMES)) is None
    assert mser5([[9] * 60 + [1] * 40]) is None
    assert mser5([[*range(50)]]) is None
    assert mser5([1 / np.linspace(12, 2, 50)]) is None
    assert mser5([[1] * 49]) is None


def test_a_level_that_only_wanders_is_seldom_refused():
    noise = np.random.default_rng(0).normal(size=(60, 10, 200))
    wandering = lfilter([1], [1, -0.95], noise)
    assert sum(mser5(runs) is None for runs in wandering) <= 6
    assert all(mser5(runs + TIMES / 4) is None for runs in wandering)


def test_the_latest_cut_serves_all_and_the_rest_are_named():
    def steps(at):
        return [np.where(at > TIMES, 9, 1)] * 5

    others = {"total": [TIMES] * 5, "drift": noisy(TIMES)}
    chosen = choose_warmup([group(queue=steps(20), **others), group(queue=steps(45), **others)])
    assert (chosen.time, chosen.unsettled, chosen.rising) == (45, ("total", "drift"), ("total",))
    assert "too short for 'drift'" in chosen.notes[-1]


def test_no_warm_up_is_chosen_if_only_a_constant_settles():
    with pytest.raises(ModelError, match="too short to choose a warm-up: 'queue'"):
        choose_warmup([group(queue=noisy(TIMES), desks=np.ones((5, 200)))])
