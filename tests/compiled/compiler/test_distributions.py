"""A distribution that a method calls draws the same numbers as in Python."""

from functools import partial

import pytest
from scipy import stats

from evsim import Agent, Interaction, ModelError, Row, service
from evsim.model.distribution import adopted
from tests.tiny import both_ways, simulate

WAIT, SIZE = service.Exponential(2), service.Lognormal(3, 1)
ERROR, FLOORED = service.Normal(0, 1), service.Normal(0, 1, floor=0)
SHARE, GUESS = service.Beta(2, 0.5, high=3), service.Pert(1, 2, 5)
FLAT, PEAKED = service.Uniform(1, 2), service.Triangular(0, 1, 4)
STAGES, LIFE = service.Gamma(2, 1.5), service.Weibull(2, 3)
KIND, SEEN = service.Discrete({"a": 0.7, "b": 0.3}), service.Empirical(range(200))


class Job(Agent):
    total: float = 0.0
    kind: str = ""


class Work(Interaction):
    extra = service.Discrete({1: 0.5, 5: 0.3, 9: 0.2})

    def duration(self, s, t, w):
        return WAIT(w) + FLOORED(s, t, w)

    def effect(self, s, t, w):
        s.total = SIZE(w) + ERROR(w) + SHARE(w) + GUESS(w) + FLAT(w) + PEAKED(w) + STAGES(w)
        s.total += LIFE(w) + SEEN(w) + self.extra(w)
        s.kind = KIND(w)


def run(interaction, until):
    measures = {"jobs": lambda w: [(job.total, job.kind) for job in w.agents(Job)]}
    return both_ways(partial(simulate, [Row(Job, interaction)], Job, measures=measures), until)


def test_each_distribution_draws_as_in_python():
    assert len({repr(sample) for sample in run(Work(), 300).series["jobs"]}) > 50


def drawing(distribution):
    class Draw(Interaction):
        def duration(self, s, t, w):
            return distribution(w)

    return Draw()


def test_the_cache_key_covers_the_parameters():
    ends = [run(drawing(service.Uniform(at, at)), 9).trace[0].end for at in (2, 3)]
    assert ends == [2, 3]


def test_what_cannot_be_drawn_is_refused():
    for distribution in (adopted(stats.expon(), "It"), service.Empirical(range(1001))):
        with pytest.raises(ModelError, match="test_distributions.py, line .*at most 1,000 values"):
            simulate([Row(Job, drawing(distribution))], Job, compiled=True)
